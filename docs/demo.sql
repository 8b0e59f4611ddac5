-- The main use case, on synthetic data. Run it with `make demo`.
.load ./bloom

-- 100,000 blocked addresses, and a million visits, of which one in 50 is to a blocked one.
CREATE TABLE visits AS
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 1000000)
  SELECT i, 'https://example.com/' || iif(i % 50, 'page/', 'bad/') || i AS url FROM n;
CREATE TABLE blocked(url TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO blocked SELECT 'https://example.com/bad/' || (i * 10) FROM visits LIMIT 100000;

-- Build a filter, and store it in a column.
CREATE TABLE filters(name TEXT PRIMARY KEY, bits BLOB);
INSERT INTO filters SELECT 'blocked', bloom_build(url, 960000, 7) FROM blocked;

-- Prefilter, so that only the candidates need an exact check.
CREATE TABLE candidates AS
  SELECT url, url IN blocked AS is_blocked FROM visits
  WHERE bloom_contains((SELECT bloom_load(bits) FROM filters WHERE name = 'blocked'), url);

SELECT printf('%,d bytes of blocked addresses make a filter of %,d bytes.',
              sum(length(url)), (SELECT length(bits) FROM filters))
FROM blocked;
SELECT printf('Of %,d visits it passes %,d, with %,d of the %,d that are blocked.
False positives: %.3f%% measured, %.3f%% predicted.',
              visits, count(*), sum(is_blocked), exact,
              100.0 * sum(NOT is_blocked) / (visits - exact), 100 * bloom_fpr(100000, 960000, 7))
FROM candidates, (SELECT count(*) AS visits, sum(url IN blocked) AS exact FROM visits);

-- The index: a million log rows, to be found by a 32-character id in three ways.
CREATE TABLE logs AS SELECT printf('%016x%016x', bloom_key(1, i), bloom_key(2, i)) AS id FROM visits;
CREATE TABLE probe_keys AS SELECT id FROM logs WHERE rowid % 50 = 0;
CREATE TABLE samples(step INTEGER PRIMARY KEY, method, lookups, ms, bytes);
CREATE TEMP VIEW now AS SELECT julianday('now') * 864e5 AS ms, page_count * page_size AS bytes
  FROM pragma_page_count, pragma_page_size;

INSERT INTO samples SELECT 0, NULL, NULL, * FROM now;
INSERT INTO samples SELECT 1, NULL, NULL, * FROM now;
CREATE TEMP TABLE a AS SELECT (SELECT count(*) FROM logs WHERE id IS p.id) FROM probe_keys p LIMIT 5;
INSERT INTO samples SELECT 2, 'a scan', 5, * FROM now;

CREATE VIRTUAL TABLE logs_ix USING bloom_index(logs, id);
INSERT INTO samples SELECT 3, NULL, NULL, * FROM now;
CREATE TEMP TABLE b AS SELECT (SELECT count(*) FROM logs_ix WHERE id IS p.id) FROM probe_keys p LIMIT 1000;
INSERT INTO samples SELECT 4, 'bloom_index', 1000, * FROM now;

CREATE INDEX btree ON logs(id);
INSERT INTO samples SELECT 5, NULL, NULL, * FROM now;
CREATE TEMP TABLE c AS SELECT (SELECT count(*) FROM logs WHERE id IS p.id) FROM probe_keys p;
INSERT INTO samples SELECT 6, 'a B-tree', 20000, * FROM now;

-- Substring search: the same LIKE on the table and on a SUBSTRINGS column.
CREATE TABLE lines AS
  SELECT printf('req=%s from 10.%d.%d.%d', id, rowid % 7, rowid % 251, rowid % 241) AS line
  FROM logs WHERE rowid <= 200000;
CREATE TABLE patterns AS SELECT '%' || substr(id, 9, 12) || '%' AS pattern FROM probe_keys LIMIT 200;
INSERT INTO samples SELECT 7, NULL, NULL, * FROM now;
INSERT INTO samples SELECT 8, NULL, NULL, * FROM now;
CREATE TEMP TABLE d AS SELECT (SELECT count(*) FROM lines WHERE line LIKE pattern) FROM patterns LIMIT 5;
INSERT INTO samples SELECT 9, 'a scan', 5, * FROM now;

CREATE VIRTUAL TABLE lines_ix USING bloom_index(lines, line SUBSTRINGS);
INSERT INTO samples SELECT 10, NULL, NULL, * FROM now;
CREATE TEMP TABLE e AS SELECT (SELECT count(*) FROM lines_ix WHERE line LIKE pattern) FROM patterns;
INSERT INTO samples SELECT 11, 'bloom_index', 200, * FROM now;

CREATE TEMP VIEW report AS
SELECT done.step, printf('%-12s takes %7.3f ms, after %3.0f ms to build %4.1f MB', done.method,
              (done.ms - built.ms) / done.lookups, built.ms - start.ms, (built.bytes - start.bytes) / 1e6) AS line
FROM samples done JOIN samples built ON built.step = done.step - 1 JOIN samples start ON start.step = done.step - 2
WHERE done.method NOT NULL;
.print To find one id among a million, in memory:
SELECT line FROM report WHERE step <= 6 ORDER BY step;
.print To find part of an id in 200,000 log lines, with LIKE:
SELECT line FROM report WHERE step > 6 ORDER BY step;
