-- bloom_key. Its results are stored data, so these numbers never change.
SELECT bloom_key(1), bloom_key('a', 2), bloom_key(1.5, x'00', '');

-- Rows that are equal in every column have one key.
SELECT bloom_key(7, 'a') = bloom_key('007', 'a'), bloom_key(7, 0.5) = bloom_key(7.0, '.50');
SELECT bloom_key('ab', 'c') = bloom_key('a', 'bc'), bloom_key(1, 2) = bloom_key(2, 1), bloom_key(1) = bloom_key(1, 0);
SELECT bloom_key(NULL), bloom_key(1, NULL, 2);
SELECT bloom_key();

-- It distributes rows uniformly over partitions.
SELECT min(n) > 6000, max(n) < 6500, count(*) FROM (SELECT count(*) AS n FROM numbers GROUP BY bloom_key(i) & 15);

-- A second key column is not accepted as the rate argument.
SELECT bloom_build(i, 'ann@example.com') FROM numbers;
SELECT bloom_build(i, i + 1) FROM numbers;
