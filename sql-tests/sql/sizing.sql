-- bloom_fpr(n, m, k) is (1 - e^(-kn/m))^k.
SELECT printf('%.9f', bloom_fpr(1000000, 9600000, 7)), printf('%.9f', bloom_fpr(1, 1, 1));
SELECT bloom_fpr(0, 100, 3), bloom_fpr(1e15, 100, 3), bloom_fpr('1000', 1e4, '7') = bloom_fpr(1000, 10000, 7);

-- Very small results keep their precision.
SELECT printf('%.12e', bloom_fpr(1, 1e15, 1)), printf('%.12e', bloom_fpr(1, 1e12, 10));

SELECT bloom_hashes(0.99), bloom_hashes(0.5), bloom_hashes(0.01), bloom_hashes(1e-6), bloom_hashes(1e-9);
SELECT bloom_bits(1000000, 0.01), bloom_bits(1, 0.01), bloom_bits(0, 0.01), bloom_bits(1e10, 1e-9);

-- n may be a fractional estimate.
SELECT bloom_bits(6 * 1.2, 0.01), bloom_fpr(7.2, 70, 7) BETWEEN bloom_fpr(7, 70, 7) AND 0.01;

-- bloom_bits is the minimum m that achieves the target FPR.
SELECT count(*), sum(bloom_fpr(n, m, k) <= rate), sum(m = 1 OR bloom_fpr(n, max(m - 1, 1), k) > rate)
FROM (SELECT i * i * i AS n, column1 AS rate, bloom_bits(i * i * i, column1) AS m, bloom_hashes(column1) AS k
      FROM numbers, (VALUES (0.999), (0.5), (0.1), (0.01), (1e-4), (1e-9)) WHERE i <= 500);

SELECT bloom_fpr(NULL, 100, 3), bloom_fpr(1, NULL, 3), bloom_fpr(1, 100, NULL),
       bloom_bits(NULL, 0.01), bloom_bits(1, NULL), bloom_hashes(NULL);

SELECT bloom_fpr(-1, 100, 3);
SELECT bloom_fpr(1, 0, 3);
SELECT bloom_fpr(1, 100, 0.5);
SELECT bloom_bits('many', 0.01);
SELECT bloom_bits(100, 5);
SELECT bloom_bits(9e15, 0.01);
SELECT bloom_hashes(0);
