-- bloom_index: the table's rows, whether they are covered or waiting.
CREATE TABLE logs(id INTEGER PRIMARY KEY, trace TEXT, user INTEGER, name TEXT COLLATE NOCASE);
INSERT INTO logs SELECT i, 't' || i, i % 1000, 'User' || (i % 50000) FROM numbers;
CREATE VIRTUAL TABLE ix USING bloom_index(logs, trace, user, name);
CREATE TEMP TABLE paths AS SELECT '$.covered' AS c, '$.waiting' AS w;
SELECT json_extract(bloom_status('ix'), c, w) FROM paths;

SELECT * FROM ix WHERE trace = 't777';
SELECT id FROM ix WHERE name = 'USER777';
SELECT id FROM ix WHERE trace IN ('t5', 'none', 't99999') OR name IS 'user6' ORDER BY id DESC;
SELECT count(*) FROM ix WHERE user = '007';
SELECT id FROM ix WHERE user = 7 AND name = 'user7';

UPDATE logs SET trace = 'changed' WHERE id = 5;
INSERT INTO logs(trace) VALUES ('changed');
DELETE FROM logs WHERE id = 6;
SELECT id FROM ix WHERE trace IN ('changed', 't5', 't6');
SELECT json_extract(bloom_status('ix'), c, w) FROM paths;
INSERT INTO ix(ix) VALUES ('refresh');
SELECT id FROM ix WHERE trace IN ('changed', 't5', 't6');
SELECT json_extract(bloom_status('ix', 'main'), c, w) FROM paths;
INSERT INTO ix(ix) VALUES ('check');

-- A migration invalidates the index, which scans until bloom_refresh() repairs it.
DROP TRIGGER ix_on_update;
UPDATE logs SET trace = 'changed' WHERE id = 7;
SELECT id FROM ix WHERE trace IS 'changed';
SELECT json_extract(bloom_status('ix'), '$.scans');
SELECT bloom_refresh();
SELECT bloom_refresh('ix'), bloom_refresh('ix', 'main');
SELECT json_extract(bloom_status('ix'), c, w) FROM paths;

-- Each mistake gets an error that says what to write.
INSERT INTO ix(trace) VALUES ('a');
UPDATE ix SET trace = 'a' WHERE id = 1;
DELETE FROM ix WHERE id = 1;
INSERT INTO ix(ix) VALUES ('optimize');
ALTER TABLE ix RENAME TO other;
SELECT bloom_status('logs');
SELECT bloom_status('nothing');
SELECT bloom_refresh('logs');
SELECT bloom_refresh(NULL);
CREATE VIEW recent AS SELECT * FROM logs;
CREATE TABLE pairs(a PRIMARY KEY) WITHOUT ROWID;
CREATE VIRTUAL TABLE bad USING bloom_index;
CREATE VIRTUAL TABLE bad USING bloom_index(logs);
CREATE VIRTUAL TABLE bad USING bloom_index(log, trace);
CREATE VIRTUAL TABLE bad USING bloom_index(logs, trace_id);
CREATE VIRTUAL TABLE bad USING bloom_index(logs, trace, TRACE);
CREATE VIRTUAL TABLE bad USING bloom_index(logs, substr(trace, 2));
CREATE VIRTUAL TABLE bad USING bloom_index(logs, trace, rate=0.01);
CREATE VIRTUAL TABLE bad USING bloom_index(logs, trace, fpr=2);
CREATE VIRTUAL TABLE bad USING bloom_index(logs, trace, refresh=nightly);
CREATE VIRTUAL TABLE bad USING bloom_index(recent, trace);
CREATE VIRTUAL TABLE bad USING bloom_index(ix, trace);
CREATE VIRTUAL TABLE bad USING bloom_index(pairs, a);
CREATE VIRTUAL TABLE trace USING bloom_index(logs, user);

DROP TABLE ix;
SELECT name FROM sqlite_master ORDER BY 1;
