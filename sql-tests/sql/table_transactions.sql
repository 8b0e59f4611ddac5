-- A bloom table follows transactions as any table does.
CREATE VIRTUAL TABLE t USING bloom(capacity=10, fpr=1e-9);
CREATE TEMP VIEW held AS SELECT count(*), min(i), max(i) FROM numbers, t(i) WHERE i <= 9000;
INSERT INTO t(value) VALUES (1);

BEGIN;
INSERT INTO t(value) SELECT i FROM numbers WHERE i <= 5000;
SELECT * FROM held;
ROLLBACK;
SELECT * FROM held;

SAVEPOINT a;
INSERT INTO t(value) VALUES (2);
SAVEPOINT b;
INSERT INTO t(t) VALUES ('clear');
SELECT * FROM held;
ROLLBACK TO b;
SELECT * FROM held;
ROLLBACK TO a;
INSERT INTO t(value) VALUES (3);
RELEASE a;
SELECT * FROM held;

-- A statement that fails partway is rolled back, and the transaction continues.
BEGIN;
INSERT INTO t(value) VALUES (4);
INSERT INTO t(value) SELECT iif(i = 3000, bloom_new(), i) FROM numbers;
SELECT * FROM held;
COMMIT;

-- A trigger's keys are rolled back with its statement.
CREATE TABLE pages(id INTEGER PRIMARY KEY);
CREATE TRIGGER remember AFTER INSERT ON pages BEGIN INSERT INTO t(value) VALUES (new.id); END;
BEGIN;
INSERT INTO pages VALUES (5), (6);
SELECT last_insert_rowid();
INSERT INTO pages VALUES (7), (8), (5);
SELECT * FROM held;
COMMIT;

-- A savepoint that was open before the table existed.
SAVEPOINT before;
CREATE VIRTUAL TABLE u USING bloom(capacity=10);
SAVEPOINT after;
INSERT INTO u(value) VALUES (1);
ROLLBACK TO after;
SELECT count(*) FROM u(1);
ROLLBACK TO before;
RELEASE before;
SELECT count(*) FROM sqlite_master WHERE name LIKE 'u%';

-- A schema change inside a transaction gives the connection a second instance of the table.
BEGIN;
INSERT INTO t(value) VALUES (100);
SAVEPOINT s;
ALTER TABLE pages ADD COLUMN title;
INSERT INTO t(value) VALUES (200);
SELECT * FROM held;
ROLLBACK TO s;
SELECT * FROM held;
ROLLBACK;
SELECT * FROM held;
