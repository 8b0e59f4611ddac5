-- The key rule. A key list is exact, so bloom_count returns the number of distinct keys.

-- Each line is one number, however it is stored or formatted.
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (7), (7.0), ('7'), ('007'), (' 7 '), ('7.0'), ('7e0'), ('+7'), ('7.'), ('.7E1'), (char(9, 55, 13, 10)));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (0), (0.0), (-0.0), ('-0'), ('0e999'), ('1e-999'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (1.5), ('1.50'), ('15e-1'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (0.1), ('1.000000000000000056e-01'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (0.3), (0.1 + 0.2));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (9223372036854775807), ('9223372036854775807'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (-9223372036854775808), (-9223372036854775808.0), ('-9223372036854775808'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (1e300), ('1e300'), ('1.0e+300'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (9e999), ('Inf'));

-- Each line is two keys.
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (9007199254740992), (9007199254740993));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (9e999), (-9e999));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES ('9400111899223197428490'), ('9400111899223197428491'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES ('12e45678'), ('12e45679'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (16), ('0x10'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (1), ('1e'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (-1), ('- 1'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES ('a'), ('A'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES ('a'), (x'61'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (1), (x'0100000000000000'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (CAST('007' AS BLOB)), (CAST('7' AS BLOB)));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (x'ff0001'), (x'ff0002'));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (char(97, 0, 98)), (char(97, 0, 99)));
SELECT bloom_count(bloom_keys(column1)) FROM (VALUES (''), (x''), (NULL));

-- A zeroblob is its bytes.
SELECT bloom_keys(zeroblob(3)) = bloom_keys(x'000000');

-- Ids imported as text are found from an INTEGER column, and the reverse.
CREATE TABLE imported(id TEXT);
CREATE TABLE typed(id INTEGER);
INSERT INTO imported VALUES ('1'), ('002'), (' 3'), ('4.0'), ('5e0');
INSERT INTO typed VALUES (1), (2), (3), (4), (5);
SELECT count(*) FROM imported JOIN typed USING (id);
SELECT count(*) FROM typed WHERE bloom_contains((SELECT bloom_build(id, 1000, 7) FROM imported), id);
SELECT count(*) FROM imported WHERE bloom_contains((SELECT bloom_build(id, 1000, 7) FROM typed), id);

-- Reading a constant does not change its type for later rows.
SELECT count(*) FROM numbers WHERE i <= 3 AND bloom_contains(bloom_add(bloom_new(), x'31', i + 10), x'31');
