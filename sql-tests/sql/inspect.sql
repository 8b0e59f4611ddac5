-- bloom_info, bloom_count, bloom_fpr(filter) and bloom_valid.
SELECT bloom_info(bloom_new(100, 3));
SELECT bloom_info(bloom_add(bloom_new(100, 2), 'a'));
SELECT bloom_info(bloom_new(0.001));
SELECT bloom_info(bloom_build(i)) FROM numbers WHERE i <= 1000;
SELECT bloom_info(bloom_keys(i)) FROM numbers WHERE i <= 3;

-- With every bit set there is no estimate.
SELECT bloom_info(f), bloom_count(f), bloom_fpr(f) FROM (SELECT bloom_build(i, 8, 1) AS f FROM numbers);

SELECT typeof(bloom_count(f)), abs(bloom_count(f) - 100000) < 2000, printf('%.3f', bloom_fpr(f))
FROM (SELECT bloom_build(i, 960000, 7) AS f FROM numbers);

SELECT bloom_info(NULL), bloom_count(NULL), bloom_fpr(NULL), bloom_valid(NULL);
SELECT bloom_valid(bloom_new()), bloom_valid(bloom_new(1, 1)), bloom_valid(bloom_keys(1));
SELECT bloom_valid(1), bloom_valid(1.5), bloom_valid('a'), bloom_valid(x''), bloom_valid(zeroblob(99)),
       bloom_valid(CAST(bloom_new() AS TEXT));

SELECT bloom_info('a');
SELECT bloom_count(12);
SELECT bloom_fpr(0.01);
