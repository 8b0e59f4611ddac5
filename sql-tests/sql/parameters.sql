-- m, k and rate may be integers, reals or numeric text.
SELECT bloom_new(1000, 3) = bloom_new(1e3, 3.0), bloom_new(1000, 3) = bloom_new('1000', ' 3 '),
       bloom_new(0.01) = bloom_new('1e-2'), bloom_new(0.01) = bloom_new();
SELECT length(bloom_build(i, column1, 3)) FROM (VALUES (1000), (1e3), ('1000')), numbers WHERE i = 1;

-- The bounds of each range are accepted.
SELECT bloom_contains(bloom_build(1, 1, 1), 1), bloom_contains(bloom_build(1, 1000, 255), 1),
       bloom_contains(bloom_build(1, 1e-9), 1), bloom_contains(bloom_build(1, 0.99), 1);

-- Nothing is clamped, truncated or wrapped.
SELECT bloom_build(1, 0, 3);
SELECT bloom_build(1, -1, 3);
SELECT bloom_build(1, 10.5, 3);
SELECT bloom_build(1, 9223372036854775807, 3);
SELECT bloom_build(1, '100 bits', 3);
SELECT bloom_build(1, x'3130', 3);
SELECT bloom_build(1, 100, 0);
SELECT bloom_build(1, 100, 256);
SELECT bloom_build(1, 100, 4294967297);
SELECT bloom_build(1, 0);
SELECT bloom_build(1, 1);
SELECT bloom_build(1, 1e-10);
SELECT bloom_build(1, '1%');

-- A NULL here would lose the keys, so it is an error.
SELECT bloom_build(1, NULL, 3);
SELECT bloom_build(1, 100, NULL);
SELECT bloom_build(1, NULL);
SELECT bloom_new(NULL);
SELECT bloom_new(NULL, NULL);

-- They may not change within a group.
SELECT bloom_build(i, 100 + i, 3) FROM numbers;
SELECT bloom_build(i, 100, i) FROM numbers;
SELECT bloom_build(i, 0.1 / i) FROM numbers;
SELECT bloom_build(i, nullif(100, i), 3) FROM numbers;
SELECT bloom_build(i, iif(i = 1, 1000, '1000 apples'), 3) FROM numbers;
SELECT bloom_build(i, 1000, iif(i = 1, 3, x'33')) FROM numbers;
SELECT bloom_build(i, iif(i = 1, 0.01, '0.01%')) FROM numbers;
SELECT length(bloom_build(i, iif(i = 1, 1000, ' 1e3'), 3)) FROM numbers;

-- Argument conventions of other libraries are rejected with a hint.
SELECT bloom_build(1, 1000, 0.01);
SELECT bloom_contains('apple', bloom_new());
SELECT bloom_contains(42, bloom_new());
