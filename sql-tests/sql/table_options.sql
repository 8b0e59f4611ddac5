-- The options of a bloom table.
CREATE VIRTUAL TABLE a USING bloom;
CREATE VIRTUAL TABLE b USING bloom( CAPACITY = 1e6 , "Fpr"='0.01' );
SELECT a.filter = b.filter, bloom_info(a.filter) FROM a, b;
CREATE VIRTUAL TABLE c USING bloom(fpr=1e-6, 'capacity=10');
SELECT bloom_info(filter) FROM c;
CREATE VIRTUAL TABLE d USING bloom(hashes=7, bits=9600);
SELECT filter = bloom_new(9600, 7) FROM d;

CREATE VIRTUAL TABLE t USING bloom(size=100);
CREATE VIRTUAL TABLE t USING bloom(1000);
CREATE VIRTUAL TABLE t USING bloom(capacity=1,000,000);
CREATE VIRTUAL TABLE t USING bloom(capacity=);
CREATE VIRTUAL TABLE t USING bloom(capacity=0);
CREATE VIRTUAL TABLE t USING bloom(capacity=1.5);
CREATE VIRTUAL TABLE t USING bloom(capacity=1e12);
CREATE VIRTUAL TABLE t USING bloom(fpr=1);
CREATE VIRTUAL TABLE t USING bloom(fpr=0.1, FPR=0.1);
CREATE VIRTUAL TABLE t USING bloom(bits=100);
CREATE VIRTUAL TABLE t USING bloom(bits=100, hashes=256);
CREATE VIRTUAL TABLE t USING bloom(bits=100, hashes=3, fpr=0.1);

-- cache_size is a number of bytes, and changes no result.
CREATE VIRTUAL TABLE t USING bloom(cache_size=0);
CREATE VIRTUAL TABLE t USING bloom(cache_size=-1);
CREATE VIRTUAL TABLE t USING bloom(cache_size=1.5);
CREATE VIRTUAL TABLE t USING bloom(cache_size='abc');
CREATE VIRTUAL TABLE t USING bloom(cache_size='256MB');
CREATE VIRTUAL TABLE t USING bloom(cache_size=1e16);
CREATE VIRTUAL TABLE e USING bloom(bits=9600, hashes=7, cache_size=1);
CREATE VIRTUAL TABLE f USING bloom(bits=9600, hashes=7, cache_size=9e15);
INSERT INTO e SELECT i FROM numbers WHERE i <= 1000;
INSERT INTO f SELECT i FROM numbers WHERE i <= 1000;
SELECT e.filter = f.filter, (SELECT count(*) FROM numbers, e(i) WHERE i <= 1000) FROM e, f;

-- A table may exceed the length limit, but then its filter column cannot be read.
CREATE VIRTUAL TABLE g USING bloom(bits=8e10, hashes=7);
INSERT INTO g VALUES ('key');
SELECT value FROM g('key');
SELECT length(filter) FROM g;

-- A failed CREATE leaves no schema objects.
CREATE TABLE u_data(x);
CREATE VIRTUAL TABLE u USING bloom;
SELECT group_concat(name, ' ') FROM sqlite_master;
