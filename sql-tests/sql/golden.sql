-- Filters from the first release still open, contain every key and accept new keys.
ATTACH 'golden/format1.db' AS old;
CREATE TABLE filters AS SELECT column1 AS name, readfile('golden/' || column1 || '.bloom') AS bits
FROM (VALUES ('fixed'), ('automatic'), ('grown'), ('list'));
INSERT INTO filters SELECT 'fixed table', filter FROM fixed;
INSERT INTO filters SELECT 'grown table', filter FROM grown;

SELECT typeof(v), count(*) FROM keys GROUP BY 1;
SELECT name, bloom_valid(bits), (SELECT sum(bloom_contains(bits, v)) FROM keys),
       bloom_contains(bits, 'new'), bloom_contains(bloom_add(bits, 'new'), 'new')
FROM filters;
SELECT count(*) FROM keys, fixed(v), grown(v);

-- Building again gives the same bytes.
SELECT bloom_build(v, 2501, 7) = (SELECT bits FROM filters WHERE name = 'fixed'),
       bloom_keys(v) = (SELECT bits FROM filters WHERE name = 'list'),
       bloom_build(v, 530000, 3) = (SELECT filter FROM fixed)
FROM keys;

-- The first write migrates a table from layout 1 to layout 3. The root's first word is the layout.
SELECT hex(substr(bytes, 1, 8)) FROM grown_data WHERE id = 0;
INSERT INTO grown(value) SELECT -i FROM numbers WHERE i <= 3000;
SELECT count(*) FROM keys, grown(v);
INSERT INTO fixed(value) VALUES ('new');
-- Attaching again discards the connection's caches, so the next queries read the stored rows.
DETACH old;
ATTACH 'golden/format1.db' AS old;
SELECT hex(substr(bytes, 1, 8)) FROM grown_data WHERE id = 0
UNION ALL SELECT hex(substr(bytes, 1, 8)) FROM fixed_data WHERE id = 0;
SELECT count(*) FROM keys, fixed(v), grown(v);
SELECT count(*) FROM numbers, grown(-i) WHERE i <= 3000;
SELECT filter = (SELECT bloom_add(bits, 'new') FROM filters WHERE name = 'fixed table') FROM fixed;

-- The first indexes, and the first table with generations, still work too.
ATTACH 'golden/index1.db' AS indexes;
INSERT INTO logs_ix(logs_ix) VALUES ('check');
INSERT INTO lines_ix(lines_ix) VALUES ('check');
INSERT INTO filters_ix(filters_ix) VALUES ('check');
INSERT INTO alike_ix(alike_ix) VALUES ('check');
SELECT id FROM logs_ix WHERE v IS 'changed';
SELECT line FROM lines_ix WHERE bloom_match(line, 'ID-78000');
ATTACH 'golden/generations2.db' AS aged;
SELECT min(i), max(i), count(*) FROM numbers, aged.seen(i) WHERE i < 600;
SELECT sum(key = bloom_key(a, b)) FROM row_keys;

-- A migration from layout 2 keeps the generations apart: a rotation drops only the oldest.
SELECT hex(substr(bytes, 1, 8)) FROM seen_data WHERE id = 0;
INSERT INTO seen(value) VALUES (599);
SELECT hex(substr(bytes, 1, 8)) FROM seen_data WHERE id = 0;
INSERT INTO seen(seen) VALUES ('rotate');
DETACH aged;
ATTACH 'golden/generations2.db' AS aged;
SELECT min(i), max(i), count(*) FROM numbers, aged.seen(i) WHERE i < 600;

-- The catalogs of layout 1 find as many rows as a scan.
SELECT count(*) FROM numbers, filters_ix WHERE i < 400 AND bloom_contains(bits, i)
UNION ALL SELECT count(*) FROM numbers, indexes.filters WHERE i < 400 AND bloom_contains(bits, i);
SELECT count(*) FROM numbers, alike_ix WHERE i < 400 AND bloom_contains(bits, i)
UNION ALL SELECT count(*) FROM numbers, alike WHERE i < 400 AND bloom_contains(bits, i);

-- bloom_refresh upgrades an index from layout 1.
SELECT bloom_refresh('logs_ix', 'indexes');
INSERT INTO logs_ix(logs_ix) VALUES ('check');
SELECT id FROM logs_ix WHERE v IS 'changed';

-- Index layout 2: a patched row, a dirty row, and a table with no INTEGER PRIMARY KEY.
ATTACH 'golden/index2.db' AS indexes2;
INSERT INTO patched_ix(patched_ix) VALUES ('check');
INSERT INTO keyless_ix(keyless_ix) VALUES ('check');
SELECT json_extract(bloom_status(column1, 'indexes2'), '$.covered', '$.waiting')
FROM (VALUES ('patched_ix'), ('keyless_ix'));
SELECT id, v FROM patched_ix WHERE v IN ('patch 1041', 'dirty', 9000) ORDER BY id;
SELECT rowid FROM keyless_ix WHERE bloom_match(line, 'second');
UPDATE patched SET v = 'new' WHERE id = 2000;
INSERT INTO patched_ix(patched_ix) VALUES ('refresh');
INSERT INTO patched_ix(patched_ix) VALUES ('check');
SELECT id, v FROM patched_ix WHERE v IN ('patch 1041', 'dirty', 'new') ORDER BY id;

-- Substrings of a REAL, of non-ASCII text and of an oversized value.
ATTACH 'golden/substrings2.db' AS substrings;
INSERT INTO ix(ix) VALUES ('check');
SELECT json_extract(bloom_status('ix', 'substrings'), '$.covered');
SELECT id FROM ix WHERE line LIKE '%34.56%';
SELECT id FROM ix WHERE line GLOB '*abc©de*';
SELECT id FROM ix WHERE line LIKE '%oversized%';
SELECT id FROM ix WHERE line LIKE '%日本語%';
SELECT id FROM ix WHERE bloom_match(line, 'bytes');
SELECT id FROM ix WHERE n IS 6300 AND bloom_match(tag, 'w900');

-- Table layout 3. The keys are integers from 0, so each lookup is of i - 1.
ATTACH 'golden/table3.db' AS paged;
SELECT count(*) FROM numbers, paged.fixed(i - 1) WHERE i <= 5000;
SELECT count(*) FROM numbers, paged.grown(i - 1) WHERE i <= 30000;
SELECT min(i - 1), max(i - 1), count(*) FROM numbers, paged.aged(i - 1) WHERE i <= 6000;
SELECT count(*) FROM numbers, compacting(i - 1) WHERE i <= 61700;
-- The false positives depend only on the stored bytes, so every platform reports the same ones.
SELECT count(*), sum(i) FROM numbers, paged.fixed(-i) WHERE i <= 20000;
SELECT count(*), sum(i) FROM numbers, paged.grown(-i) WHERE i <= 20000;
SELECT bloom_build(i - 1, 70001, 3) = (SELECT filter FROM paged.fixed) FROM numbers WHERE i <= 5000;

-- Writes finish the compaction that is in progress. Word 73 of the root counts the compacted windows.
-- Word 81 is the layer's seed, which changes when the last window is written.
SELECT hex(substr(bytes, 73 * 8 + 1, 8)) FROM compacting_data WHERE id = 0;
CREATE TABLE old_seed AS SELECT substr(bytes, 81 * 8 + 1, 8) AS seed FROM compacting_data WHERE id = 0;
INSERT INTO compacting(value) SELECT i - 1 FROM numbers WHERE i BETWEEN 61701 AND 81700;
INSERT INTO paged.grown(value) SELECT i - 1 FROM numbers WHERE i BETWEEN 30001 AND 50000;
INSERT INTO paged.aged(aged) VALUES ('rotate');
DETACH paged;
ATTACH 'golden/table3.db' AS paged;
SELECT substr(bytes, 81 * 8 + 1, 8) <> seed FROM compacting_data, old_seed WHERE id = 0;
SELECT count(*) FROM numbers, compacting(i - 1) WHERE i <= 81700;
SELECT bloom_build(i - 1, 16600000, 2) = (SELECT filter FROM compacting) FROM numbers WHERE i <= 81700;
SELECT count(*) FROM numbers, paged.grown(i - 1) WHERE i <= 50000;
SELECT min(i - 1), max(i - 1), count(*) FROM numbers, paged.aged(i - 1) WHERE i <= 6000;

-- From SQLite 3.44, this reads every page of the bloom tables too.
PRAGMA integrity_check;
