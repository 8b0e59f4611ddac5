-- bloom_union and bloom_intersect.
CREATE TABLE shards AS SELECT i % 4 AS shard, bloom_build(i, 9600, 7) AS bits FROM numbers WHERE i <= 1000 GROUP BY 1;
CREATE TABLE whole AS SELECT bloom_build(i, 9600, 7) AS bits FROM numbers WHERE i <= 1000;
CREATE TABLE empty AS SELECT bloom_keys(i) AS bits FROM numbers WHERE 0;

-- The union of shards is the filter of all their rows, in either form and any order.
SELECT bloom_union(bits) = (SELECT bits FROM whole) FROM shards;
SELECT bloom_union(bits) = (SELECT bits FROM whole) FROM (SELECT bits FROM shards ORDER BY shard DESC LIMIT 4);
SELECT bloom_union(d.bits, b.bits, a.bits, c.bits) = (SELECT bits FROM whole)
FROM shards a, shards b, shards c, shards d WHERE (a.shard, b.shard, c.shard, d.shard) = (0, 1, 2, 3);

-- Key lists merge into any kind, before it or after it.
SELECT bloom_union(bloom_keys(i), bloom_new(9600, 7)) = (SELECT bits FROM whole) FROM numbers WHERE i <= 1000;
SELECT bloom_union(bloom_keys(1), bloom_keys(2), bloom_keys(1)) = bloom_add(bloom_keys(2), 1);
SELECT bloom_union(bloom_keys(1), bloom_new(), bloom_keys(2)) = bloom_add(bloom_new(), 1, 2);

-- Merging an empty input changes nothing, whatever the kind.
SELECT bloom_union(column1, (SELECT bloom_keys(i) FROM numbers WHERE 0)) = column1
FROM (VALUES (bloom_add(bloom_new(), 1)), (bloom_new()), (bloom_add(bloom_new(99, 2), 1)), ((SELECT bloom_keys(1))));

-- A NULL filter may hold any key, so a union with it is an error.
SELECT bloom_union(NULL, bloom_keys(1));
SELECT bloom_union(column1) FROM (VALUES (bloom_new(99, 2)), (NULL));

-- Aggregates over no rows give the empty key list.
SELECT bloom_build(i) = (SELECT bits FROM empty), bloom_union(i) = (SELECT bits FROM empty) FROM numbers WHERE 0;

SELECT bloom_union(bloom_new(100, 3), bloom_new(101, 3));
SELECT bloom_union(bloom_new(100, 3), bloom_new(100, 4));
SELECT bloom_union(bloom_new(), bloom_new(100, 3));

SELECT bloom_union(bloom_new(), 'apple');
SELECT bloom_union();

-- Scalable filters merge within their target FPR, and the error says how to accept a higher one.
CREATE TABLE days AS SELECT bloom_build(i) AS bits FROM numbers WHERE i <= 3000 GROUP BY (i - 1) / 1000;
SELECT bloom_union(bits) FROM days;
CREATE TABLE month AS SELECT bloom_union(bits) AS bits FROM (SELECT bits FROM days UNION ALL SELECT bloom_new(0.03));
SELECT sum(bloom_contains(bits, i)), json_extract(bloom_info(bits), '$.target_fpr') FROM month, numbers WHERE i <= 3000;
SELECT bloom_union(month.bits, days.bits) = month.bits FROM month, days;
SELECT bloom_union(bits) FROM (SELECT bloom_build(i, 1e-9) AS bits FROM numbers JOIN (SELECT i AS n FROM numbers LIMIT 33) ON i <= 10 * n GROUP BY n);
SELECT bloom_union(bits) FROM (SELECT bloom_build(i, 0.6) AS bits FROM numbers WHERE i <= 5000 GROUP BY i % 5);

-- An intersection contains every key that all its inputs contain.
CREATE TABLE pair AS SELECT column1, bloom_build(i, 96000, 7) AS bits FROM numbers, (VALUES (2), (3))
WHERE i <= 600 AND i % column1 = 0 GROUP BY 1;
SELECT i % 6 = 0, sum(bloom_contains((SELECT bloom_intersect(bits) FROM pair), i)) FROM numbers WHERE i <= 600 GROUP BY 1;
SELECT bloom_intersect(a.bits, NULL, b.bits) = (SELECT bloom_intersect(bits) FROM pair) FROM pair a, pair b WHERE a.column1 < b.column1;

-- The empty key list empties it, and the intersection of no filters is NULL.
SELECT bloom_intersect(whole.bits, empty.bits) = bloom_new(9600, 7), bloom_intersect(empty.bits, whole.bits) = bloom_new(9600, 7),
       bloom_intersect(empty.bits, empty.bits) = empty.bits FROM whole, empty;
SELECT bloom_intersect(NULL, NULL), bloom_intersect(NULL), (SELECT bloom_intersect(bits) FROM pair WHERE 0);

SELECT bloom_intersect(bloom_new(100, 3), bloom_new(101, 3));
SELECT bloom_intersect(bloom_new(), bloom_new());
SELECT bloom_intersect(bloom_new(100, 3), bloom_keys(1));
SELECT bloom_intersect();
