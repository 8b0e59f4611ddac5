-- bloom_catalog: the rows of bloom_contains, for filters of every kind.
CREATE TABLE shards(file TEXT PRIMARY KEY, bits BLOB);
INSERT INTO shards SELECT 'fixed', bloom_build(i, 99999, 9) FROM numbers WHERE i <= 100;
INSERT INTO shards SELECT 'automatic', bloom_build(i, 1e-9) FROM numbers WHERE i BETWEEN 50 AND 150;
INSERT INTO shards SELECT 'list', bloom_keys(i) FROM numbers WHERE i BETWEEN 100 AND 200;
INSERT INTO shards SELECT 'grown', bloom_union(bloom_add(bloom_new(1e-9), 1), bloom_keys(i)) FROM numbers WHERE i > 99000;
INSERT INTO shards VALUES ('empty', bloom_new()), ('not built', NULL);
CREATE VIRTUAL TABLE ix USING bloom_catalog(shards, bits);

SELECT group_concat(file) FROM ix WHERE bloom_contains(bits, 100);
SELECT group_concat(file) FROM ix WHERE bloom_contains(bits, '1') AND bloom_contains(bits, 100000);
SELECT file FROM ix WHERE bloom_contains(bits, 200) OR bloom_contains(bits, 2) ORDER BY 1;
SELECT column1, count(*) FROM (VALUES (0), (60), (NULL)) JOIN ix ON bloom_contains(bits, column1) GROUP BY 1;
SELECT file, length(bits) FROM ix WHERE NOT bloom_contains(bits, 100) AND file < 'f';

UPDATE shards SET bits = bloom_add(bits, 'new') WHERE file = 'empty';
UPDATE shards SET bits = bloom_new() WHERE file = 'not built';
SELECT group_concat(file) FROM ix WHERE bloom_contains(bits, 'new');
INSERT INTO ix(ix) VALUES ('refresh');
SELECT group_concat(file) FROM ix WHERE bloom_contains(bits, 'new');
INSERT INTO ix(ix) VALUES ('check');

-- A value that is no sound filter is an error that names its row, but never for the write.
CREATE VIRTUAL TABLE eager USING bloom_catalog(shards, bits, refresh=auto);
INSERT INTO shards VALUES ('bad', 'text');
SELECT count(*) FROM ix WHERE bloom_contains(bits, 'absent');
SELECT count(*) FROM eager WHERE bloom_contains(bits, 'absent');
INSERT INTO ix(ix) VALUES ('refresh');
UPDATE shards SET bits = CAST(substr(bloom_new(8, 1), 1, 32) || x'01' AS BLOB) WHERE file = 'bad';
SELECT count(*) FROM eager WHERE bloom_contains(bits, 'absent');
DELETE FROM shards WHERE file = 'bad';
SELECT count(*) FROM eager WHERE bloom_contains(bits, 'absent');

CREATE VIRTUAL TABLE bad USING bloom_catalog(shards, bits, file);
CREATE VIRTUAL TABLE bad USING bloom_catalog(shards, bits, fpr=0.1);
CREATE VIRTUAL TABLE bad USING bloom_catalog(shards, file);
