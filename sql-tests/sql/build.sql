-- Fixed filters: bloom_build(value, m, k) and bloom_contains.
CREATE TABLE filters(name TEXT PRIMARY KEY, bits BLOB);
INSERT INTO filters SELECT 'even', bloom_build(i, 9600, 7) FROM numbers WHERE i <= 2000 AND i % 2 = 0;
SELECT typeof(bits), length(bits), bloom_contains(bits, 2), bloom_contains(bits, 3) FROM filters;

-- Every added key is found, and about 1% of absent keys.
SELECT sum(bloom_contains(bits, i)) FROM filters, numbers WHERE i <= 2000 AND i % 2 = 0;
SELECT printf('%.2f', avg(bloom_contains(bits, i))) FROM filters, numbers WHERE i > 2000;

-- The bytes depend on the set of keys alone: not on order, duplicates or NULLs.
SELECT bloom_build(column1, 100, 3) = bloom_add(bloom_new(100, 3), 'a', 'b', 'c')
FROM (VALUES ('c'), (NULL), ('a'), ('c'), ('b'));

-- Every small m keeps its size and its keys.
SELECT count(*), sum(length(f) = 32 + (m + 7) / 8), sum(bloom_contains(f, 1) AND bloom_contains(f, 5))
FROM (SELECT a.i AS m, bloom_build(b.i, a.i, 3) AS f FROM numbers a, numbers b
      WHERE a.i <= 130 AND b.i <= 5 GROUP BY a.i);

-- No rows give a filter that contains nothing, so an anti-join keeps every row.
SELECT length(f), bloom_contains(f, 1) FROM (SELECT bloom_build(i, 100, 3) AS f FROM numbers WHERE 0);
SELECT count(*) FROM numbers
WHERE NOT bloom_contains((SELECT bloom_build(i, 100, 3) FROM numbers WHERE 0), i);
SELECT bloom_build(NULL, 100, 3) = bloom_new(100, 3);

-- A NULL filter may contain any key. A NULL value gives NULL.
SELECT bloom_contains(NULL, 1), bloom_contains(NULL, NULL), bloom_contains(bits, NULL) FROM filters;

-- DISTINCT and FILTER work as for any aggregate.
SELECT bloom_count(bloom_build(DISTINCT i % 5)), bloom_count(bloom_build(i, 1000, 3) FILTER (WHERE i < 4))
FROM numbers;

SELECT bloom_version() GLOB '[0-9]*.[0-9]*.[0-9]*';

-- A filter too large for the CPU cache uses the prefetching path, with the same results.
SELECT sum(bloom_contains((SELECT bloom_load(bloom_build(i, 7e7, 12)) FROM numbers WHERE i <= 500), i)) FROM numbers;
