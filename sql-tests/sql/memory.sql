-- All of this runs in 12 MB of heap, of which the table of numbers takes one.
PRAGMA hard_heap_limit = 12000000;

-- A group's filter is freed with the group.
SELECT count(*), sum(size) FROM (SELECT length(bloom_build(i, 8000000, 3)) AS size FROM numbers WHERE i <= 2000 GROUP BY i);

-- A build holds its filter once.
SELECT bloom_build(i, 64000000, 3) > x'00' FROM numbers;

-- Duplicates use no memory: 3 million rows of 1,000 values.
SELECT length(bloom_build(a.i % 1000)) FROM numbers a, numbers b WHERE b.i <= 30;

-- A distinct key takes under 24 bytes.
SELECT length(bloom_build(a.i * 10 + b.i)) FROM numbers a, numbers b WHERE b.i <= 4;

-- Loading the same bytes again takes no more.
SELECT count(DISTINCT bloom_load(bloom_new(8000000, 3 + 0 * i))) FROM numbers WHERE i <= 50;

-- The limit applies to filters, and the connection stays usable.
SELECT bloom_new(200000000, 3);
SELECT bloom_keys(a.i * 100 + b.i) FROM numbers a, numbers b WHERE b.i <= 100;
SELECT length(bloom_new(64000000, 3));
