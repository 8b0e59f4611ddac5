-- Inserting into a bloom table, and looking keys up.
CREATE VIRTUAL TABLE seen USING bloom;
CREATE TABLE links(url TEXT);
INSERT INTO links VALUES ('a'), ('b'), ('x'), ('7'), (NULL), ('a');
INSERT INTO seen(value) VALUES ('a'), ('b'), ('a'), (7), (NULL);
INSERT INTO seen VALUES (x'00');

SELECT * FROM seen WHERE value = 'a';
SELECT * FROM seen WHERE value = 'x';
SELECT * FROM seen WHERE value = NULL;
SELECT * FROM seen WHERE value IS 'b';
SELECT value, typeof(value) FROM seen('007');
SELECT value FROM seen WHERE value IN ('a', 'x', 'b', NULL) ORDER BY 1;
SELECT value FROM seen WHERE value IN (SELECT url FROM links) ORDER BY 1;
SELECT value FROM seen WHERE value = 'a' OR value = 'x' OR seen = 'b' ORDER BY 1;
SELECT count(*) FROM seen WHERE value = 'a' AND value = 'b';
SELECT group_concat(url) FROM links JOIN seen ON value = url;
SELECT group_concat(url) FROM seen JOIN links ON url = value;
SELECT group_concat(url) FROM links, seen(url);
SELECT group_concat(url) FROM links WHERE url IN seen(url);
SELECT quote(url) FROM links LEFT JOIN seen ON value = url WHERE value IS NULL;
SELECT quote(url) FROM links WHERE NOT EXISTS (SELECT 1 FROM seen WHERE value = url);
SELECT a.value, b.value FROM seen a, seen b WHERE a.value = 'a' AND b.value = 'b';

-- A row shows the value as it was given, whatever its type and length.
CREATE TABLE odd(v);
INSERT INTO odd VALUES (''), (char(97, 0, 98)), (printf('%.256c', 'x')), (printf('%.257c', 'x')), (1.5), (x'');
CREATE VIRTUAL TABLE odds USING bloom(capacity=10);
INSERT INTO odds SELECT v FROM odd;
SELECT count(*), sum(hex(value) = hex(v) AND typeof(value) = typeof(v)) FROM odd, odds(v);

-- With OR IGNORE, changes() counts the keys that were new.
INSERT OR IGNORE INTO seen(value) VALUES ('a'), ('c'), ('c'), (NULL), ('d');
SELECT changes();
INSERT OR IGNORE INTO seen(value) VALUES ('c');
SELECT changes();

-- last_insert_rowid() is preserved.
INSERT INTO links(rowid, url) VALUES (1234, 'z');
INSERT INTO seen(value) SELECT i FROM numbers WHERE i <= 1000;
INSERT INTO seen(seen, filter) SELECT 'merge', bloom_keys(1);
SELECT last_insert_rowid();

-- count(*) is the estimate, for tools that count the rows of every table.
SELECT count(*) = (SELECT bloom_count(filter) FROM seen), count(*) FROM seen;

-- Different representations of one key are separate rows, under OR as under IN.
SELECT count(*) FROM (SELECT '7' AS x, '007' AS y, 7 AS z, 7.0 AS w), seen
WHERE value = x OR seen = y OR value = z OR seen = w;

-- The filter column is an ordinary filter.
SELECT bloom_valid(filter), bloom_count(filter), bloom_contains(filter, 'd') FROM seen;

-- A statement may read the table that it writes.
INSERT INTO seen(value) SELECT url FROM links WHERE NOT EXISTS (SELECT 1 FROM seen(url));
SELECT count(*) FROM links, seen(url);
