-- 'load', 'merge' and 'clear'.
CREATE VIRTUAL TABLE t USING bloom(bits=1000, hashes=3);
INSERT INTO t(value) VALUES (1);
INSERT INTO t(t, filter) VALUES ('merge', bloom_add(bloom_new(1000, 3), 2));
INSERT INTO t(t, filter) SELECT 'MERGE', bloom_keys(3);
SELECT filter = bloom_add(bloom_new(1000, 3), 1, 2, 3) FROM t;

-- A command that fails changes nothing.
INSERT INTO t(t, filter) VALUES ('merge', bloom_new(1001, 3));
INSERT INTO t(t, filter) VALUES ('merge', NULL);
INSERT INTO t(t, filter) VALUES ('load', NULL);
INSERT INTO t(t, filter) VALUES ('load', x'00');
INSERT OR IGNORE INTO t(t, filter) VALUES ('load', 'a');
INSERT INTO t(t, filter) VALUES ('clear', bloom_new());
SELECT bloom_count(filter) FROM t;

-- A key list has no layer parameters, so loading one keeps the table's.
INSERT INTO t(t, filter) SELECT 'load', bloom_keys(4);
SELECT filter = bloom_add(bloom_new(1000, 3), 4) FROM t;
INSERT INTO t(t) VALUES ('clear');
SELECT filter = bloom_new(1000, 3) FROM t;

-- Any other filter replaces the parameters, which 'clear' keeps.
INSERT INTO t(t, filter) VALUES ('load', bloom_new(0.001));
INSERT INTO t(value) SELECT i FROM numbers WHERE i <= 5000;
SELECT count(*) FROM numbers, t(i) WHERE i <= 5000;
SELECT bloom_fpr(filter) <= 0.001 FROM t;
INSERT INTO t(t) VALUES ('clear');
SELECT bloom_count(filter), json_extract(bloom_info(filter), '$.kind', '$.target_fpr') FROM t;

-- One table can be copied into another.
CREATE VIRTUAL TABLE copy USING bloom(capacity=1);
INSERT INTO t(value) VALUES ('a');
INSERT INTO copy(copy, filter) SELECT 'load', filter FROM t;
SELECT value FROM copy('a');

-- Generations. A plain INSERT renews a key, and OR IGNORE does not.
CREATE VIRTUAL TABLE week USING bloom(generations=2, capacity=10, fpr=1e-6);
INSERT INTO week VALUES ('renewed'), ('ignored');
INSERT INTO week(week) VALUES ('rotate');
INSERT INTO week VALUES ('renewed');
INSERT OR IGNORE INTO week VALUES ('ignored');
INSERT INTO week(week) VALUES ('rotate');
SELECT value FROM week WHERE value IN ('renewed', 'ignored');
INSERT INTO week(week, filter) VALUES ('load', bloom_new(99, 2));
INSERT INTO t(t) VALUES ('rotate');
CREATE VIRTUAL TABLE bad USING bloom(generations=33);
CREATE VIRTUAL TABLE bad USING bloom(generations=7, fpr=1e-9);
CREATE VIRTUAL TABLE bad USING bloom(generations=7, bits=99, hashes=2);
