-- The functions are allowed in a schema that is not trusted.
PRAGMA trusted_schema = OFF;
CREATE TABLE posts(
  a, b,
  tags BLOB AS (bloom_add(bloom_new(256, 3), a, b)) STORED CHECK (bloom_valid(tags)),
  extra BLOB DEFAULT (bloom_new()) CHECK (bloom_valid(extra)));
CREATE INDEX about_sql ON posts(a) WHERE bloom_contains(tags, 'sql');
CREATE INDEX by_count ON posts(bloom_count(tags));
CREATE VIEW everything AS SELECT bloom_union(tags) AS tags, bloom_build(a) AS firsts FROM posts;
CREATE VIEW loaded AS SELECT bloom_contains(bloom_load(tags), 'c') FROM everything;
INSERT INTO posts(a, b) VALUES ('sql', 'c'), ('go', NULL);
SELECT a, bloom_count(tags) FROM posts WHERE bloom_contains(tags, 'sql');
SELECT bloom_count(tags), bloom_count(firsts) FROM everything;
SELECT * FROM loaded;
PRAGMA integrity_check;

-- A handle must not be stored.
CREATE INDEX by_handle ON posts(bloom_load(tags));

-- Loading again, even from a running statement, has no effect.
.load bloom
SELECT load_extension('bloom'), bloom_count(tags) FROM everything;
