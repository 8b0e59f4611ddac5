-- Scalable filters: bloom_build(value [, rate]), bloom_new and bloom_add.
CREATE TABLE filters(name, bits);
INSERT INTO filters SELECT 'default', bloom_build(i) FROM numbers WHERE i <= 10000;
INSERT INTO filters SELECT 'strict', bloom_build(i, 0.0001) FROM numbers WHERE i <= 10000;
SELECT name, printf('%.2f bits a key', length(bits) * 8 / 10000.0), json_extract(bloom_info(bits), '$.target_fpr'),
       bloom_fpr(bits) <= json_extract(bloom_info(bits), '$.target_fpr')
FROM filters;

-- Duplicates use no capacity.
SELECT bloom_build(i % 10000 + 1) = (SELECT bits FROM filters WHERE name = 'default') FROM numbers;

-- bloom_build equals a key list merged into an empty filter.
SELECT bloom_union(bloom_new(), bloom_keys(i)) = bloom_build(i) FROM numbers;

-- An empty filter contains nothing, and adding to any kind works.
SELECT bloom_contains(bloom_new(), 1), bloom_count(bloom_new()), bloom_fpr(bloom_new());
SELECT json_extract(bloom_info(f), '$.kind'), bloom_contains(f, 'a'), bloom_contains(f, 2), bloom_contains(f, 'z')
FROM (SELECT bloom_add(column1, 'a', NULL, 2) AS f
      FROM (VALUES (bloom_new()), (bloom_new(100, 3)), ((SELECT bloom_keys(1) WHERE 0))));

-- Adding NULL, or a key that is there already, changes nothing.
SELECT bloom_add(bits, NULL) = bits, bloom_add(bits, 1, 2, 3) = bits FROM filters;

-- Growing keeps the keys and the target FPR.
UPDATE filters SET bits = bloom_union(bits, (SELECT bloom_keys(i) FROM numbers WHERE i <= 50000));
SELECT name, json_array_length(bloom_info(bits), '$.layers'),
       bloom_fpr(bits) <= json_extract(bloom_info(bits), '$.target_fpr')
FROM filters;
SELECT sum(bloom_contains((SELECT bloom_load(bits) FROM filters WHERE name = 'default'), i)) FROM numbers WHERE i <= 50000;

SELECT bloom_add(NULL, 1);
SELECT bloom_add(bloom_new());
SELECT bloom_add('apple', bloom_new());
SELECT bloom_add(bloom_new(), 1, bloom_new());
