-- An unsupported query on a bloom table is an error, never an empty result.
CREATE VIRTUAL TABLE seen USING bloom(capacity=100);
CREATE TABLE names(name TEXT COLLATE NOCASE);
INSERT INTO seen(value) VALUES ('a');
INSERT INTO names VALUES ('A');

SELECT value FROM seen;
SELECT count(value) FROM seen;
SELECT 'a' IN seen;
SELECT 'a' IN (SELECT value FROM seen);
SELECT value FROM seen WHERE value > '';
SELECT value FROM seen WHERE value LIKE 'a';
SELECT value FROM seen WHERE value = 'a' OR length(value) = 1;
SELECT name FROM seen LEFT JOIN names ON value = name;
SELECT rowid FROM seen;

DELETE FROM seen;
DELETE FROM seen WHERE value = 'a';
DELETE FROM seen WHERE filter IS NOT NULL;
UPDATE seen SET value = 'b';
UPDATE seen SET value = 'b' WHERE value = 'a';
UPDATE seen SET filter = bloom_new();

SELECT value FROM seen WHERE value = 'A' COLLATE NOCASE;
SELECT value FROM seen WHERE value COLLATE NOCASE IN ('A', 'B');
SELECT name FROM names JOIN seen ON name = value;
SELECT name FROM names JOIN seen ON value = lower(name);

INSERT INTO seen(value) VALUES (bloom_new());
INSERT INTO seen(rowid, value) VALUES (1, 'b');
INSERT INTO seen(value, seen) VALUES ('b', 'clear');
INSERT INTO seen(filter) VALUES (bloom_new());
INSERT INTO seen(seen) VALUES ('optimize');

SELECT bloom_count(filter) FROM seen;
