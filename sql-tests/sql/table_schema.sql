-- Names, RENAME, DROP, VACUUM and attached databases.
CREATE VIRTUAL TABLE "a ""b"" 'c'; %s" USING bloom(capacity=10);
INSERT INTO "a ""b"" 'c'; %s"(value) VALUES (1);
ALTER TABLE "a ""b"" 'c'; %s" RENAME TO "se""en";
INSERT INTO "se""en"("se""en", filter) SELECT 'merge', bloom_keys(2);
VACUUM;
SELECT i FROM numbers, "se""en"(i) WHERE i <= 3;
SELECT name FROM sqlite_master;
DROP TABLE "se""en";
SELECT count(*) FROM sqlite_master;

-- A table that has the name of one of its columns takes commands in the column `bloom`.
CREATE VIRTUAL TABLE filter USING bloom(capacity=10);
INSERT INTO filter(bloom, filter) SELECT 'merge', bloom_keys(1);
SELECT value FROM filter(1);

-- Tables of one name in three databases stay distinct.
ATTACH 'other.db' AS "ot""her";
CREATE VIRTUAL TABLE main.t USING bloom(capacity=10);
CREATE VIRTUAL TABLE temp.t USING bloom(capacity=10);
CREATE VIRTUAL TABLE "ot""her".t USING bloom(capacity=10);
INSERT INTO main.t VALUES (1);
INSERT INTO temp.t VALUES (2);
INSERT INTO "ot""her".t VALUES (3);
SELECT value FROM main.t WHERE value IN (1, 2, 3);
SELECT value FROM temp.t WHERE value IN (1, 2, 3);
SELECT value FROM "ot""her".t WHERE value IN (1, 2, 3);

-- A rename that is rolled back, or rejected, loses nothing.
BEGIN;
ALTER TABLE main.t RENAME TO u;
INSERT INTO u VALUES (4);
ROLLBACK;
CREATE TABLE v_data(x);
ALTER TABLE main.t RENAME TO v;
SELECT value FROM main.t WHERE value IN (1, 4);

DETACH "ot""her";
ATTACH 'file:other.db?mode=ro' AS frozen;
SELECT value FROM frozen.t(3);
INSERT INTO frozen.t VALUES (4);
