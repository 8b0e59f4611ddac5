-- Bytes that are not a valid filter are an error, never 0 and never NULL.
CREATE TABLE t AS SELECT bloom_add(bloom_new(100, 3), 'a') AS f;

SELECT bloom_contains(x'', 'a');
SELECT bloom_contains(zeroblob(1000), 'a');
SELECT bloom_contains('a', 'a');
SELECT bloom_contains(1.5, 'a');
SELECT bloom_contains(substr(f, 1, 44), 'a') FROM t;
SELECT bloom_contains(CAST(f || x'00' AS BLOB), 'a') FROM t;
SELECT bloom_contains(CAST(substr(f, 1, 4) || x'02' || substr(f, 6) AS BLOB), 'a') FROM t;
SELECT bloom_contains(CAST(substr(f, 1, 24) || x'04' || substr(f, 26) AS BLOB), 'a') FROM t;
SELECT bloom_contains(CAST(substr(f, 1, 5) || x'04' || substr(f, 7) AS BLOB), 'a') FROM t;

-- Even when the value is NULL.
SELECT bloom_contains(x'00', NULL);

-- Every function that reads the whole body verifies its checksum.
UPDATE t SET f = CAST(substr(f, 1, 32) || zeroblob(13) AS BLOB);
SELECT bloom_valid(f) FROM t;
SELECT bloom_load(f) FROM t;
SELECT bloom_add(f, 1) FROM t;
SELECT bloom_union(f) FROM t;
SELECT bloom_intersect(f, f) FROM t;
SELECT bloom_count(f) FROM t;
SELECT bloom_fpr(f) FROM t;
SELECT bloom_info(f) FROM t;
