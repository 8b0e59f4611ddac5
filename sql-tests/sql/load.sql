-- bloom_load. The filters are large enough to have no false positive here.
CREATE TABLE filters AS SELECT i % 100 AS id, bloom_build(i, 1e-9) AS bits FROM numbers WHERE i <= 1000 GROUP BY 1;
CREATE TABLE t AS SELECT i, 0 AS flag FROM numbers WHERE i <= 1000;

SELECT typeof(bloom_load(bits)), bloom_load(bits) = bloom_load(substr(bits, 1)) FROM filters WHERE id = 0;
SELECT count(*) FROM t WHERE bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = 7), i);
SELECT count(*) FROM t WHERE bloom_contains((SELECT bloom_load(bloom_build(i, 1e-9)) FROM t WHERE i <= 42), i);

-- Many handles stay distinct, and survive a sort.
SELECT count(*), sum(bloom_contains(h, id + 100)), sum(bloom_contains(h, id + 101))
FROM (SELECT id, bloom_load(bits) AS h FROM filters ORDER BY id % 7, id DESC LIMIT 100);

UPDATE t SET flag = 1 WHERE bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = 1), i);
SELECT changes();
DELETE FROM t WHERE bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = 2), i);
SELECT changes();

CREATE VIEW threes AS SELECT i FROM t WHERE bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = 3), i);
SELECT count(*) FROM threes;

CREATE TABLE guarded(i);
CREATE TRIGGER guard BEFORE INSERT ON guarded
WHEN bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = 4), new.i)
BEGIN SELECT RAISE(IGNORE); END;
INSERT INTO guarded SELECT i FROM numbers WHERE i <= 1000;
SELECT count(*) FROM guarded;

-- A second load reads only the header, so it gets the verified copy even if its body is corrupt.
SELECT bloom_contains(bloom_load(column1), 'a') FROM (VALUES (bloom_add(bloom_new(64, 1), 'a')),
  (CAST(substr(bloom_add(bloom_new(64, 1), 'a'), 1, 32) || zeroblob(8) AS BLOB)));

-- A NULL filter may contain any key.
SELECT bloom_load(NULL), bloom_contains((SELECT bloom_load(bits) FROM filters WHERE id = -1), 1);

-- A handle is valid only in bloom_contains, and an arbitrary integer is rejected.
SELECT bloom_contains(0, 1);
SELECT bloom_contains(1, 1) WHERE bloom_load(bloom_new());
SELECT bloom_load(1);
SELECT bloom_valid(bloom_load(bloom_new()));
