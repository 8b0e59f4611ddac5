-- bloom_match finds a phrase at word boundaries, ignoring ASCII case.
SELECT bloom_match('from 10.0.0.1:80', '10.0.0.1'), bloom_match('from 10.0.0.12', '10.0.0.1');
SELECT bloom_match('a “Timeout”', 'TIMEOUT'), bloom_match('timeouts', 'timeout'), bloom_match('É', 'é');
SELECT bloom_match('id=7', '=7'), bloom_match('id=7', 'd='), bloom_match('ab ab', 'b a'), bloom_match('aab ab', 'ab');

-- Numbers are their text, and a BLOB is its bytes.
SELECT bloom_match('code 504', 504), bloom_match(1.5, 5), bloom_match(1504, 504), bloom_match(x'410042', 'b');
SELECT bloom_match(NULL, 'a'), bloom_match('a', NULL), bloom_match('', 'a');
SELECT bloom_match('a', '');
