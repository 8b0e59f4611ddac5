// Tests of sqlite-bloom/filter that need no SQL. test_filter.py runs them beside the package.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import test from "node:test";
import { runInNewContext } from "node:vm";
import { BloomFilter, bloomKey } from "sqlite-bloom/filter";

const FIXED_OPTIONS = { bits: 99991, hashes: 5 };

function buildWithAdd(keys, options = FIXED_OPTIONS) {
  const filter = new BloomFilter(options);
  for (const key of keys) filter.add(key);
  return filter;
}

const createStrings = (count, prefix = "k") =>
  Array.from({ length: count }, (_, i) => prefix + i);

test("corrupt or foreign bytes throw, with the cause", () => {
  const bytes = new BloomFilter({ bits: 100, hashes: 2 }).toBytes();
  const incrementByte = (offset) =>
    bytes.map((byte, i) => (i === offset ? byte + 1 : byte));
  for (const [bad, cause] of [
    [new Uint8Array(), /not made by sqlite-bloom/],
    [
      new TextEncoder().encode("<html>Not found</html>"),
      /not made by sqlite-bloom/,
    ],
    [bytes.subarray(0, 44), /its length does not match/],
    [incrementByte(4), /upgrade/],
    [incrementByte(24), /header is invalid/],
    [incrementByte(40), /body fails verification/],
    ["text", /must be a Uint8Array.*String/],
    [null, /must be a Uint8Array.*null/],
  ]) {
    assert.throws(() => BloomFilter.from(bad), cause);
  }
});

test("bad options throw, with the cause", () => {
  for (const [options, cause] of [
    [0.01, /options must be.*0.01/],
    [null, /options must be/],
    [[], /options must be.*Array/],
    [new Map(), /options must be.*Map/],
    [{ fpr: 0.01 }, /options must be.*fpr/],
    [{ bits: 100 }, /options must be.*bits/],
    [{ bits: 100, hashes: 2, rate: 0.1 }, /options must be/],
    [{ rate: 1 }, /rate must be/],
    [{ rate: NaN }, /rate must be/],
    [{ rate: "0.01" }, /rate must be/],
    [{ bits: 1.5, hashes: 2 }, /bits must be/],
    [{ bits: 8e9, hashes: 2 }, /bits must be/],
    [{ bits: 100, hashes: 256 }, /hashes must be/],
  ]) {
    assert.throws(() => new BloomFilter(options), cause);
  }
});

test("keys of other types throw, and null is as in SQL", () => {
  const filter = new BloomFilter();
  for (const key of [
    undefined,
    true,
    {},
    [1],
    new Date(),
    new Uint16Array(1),
    Symbol(),
  ]) {
    assert.throws(() => filter.add(key), /a key must be/);
    assert.throws(() => filter.contains(key), /a key must be/);
    assert.throws(() => filter.addAll([key]), /a key must be/);
    assert.throws(() => bloomKey(null, key), /a key must be/);
  }
  assert.throws(() => filter.add(2n ** 63n), /64-bit range/);
  filter.add(null);
  filter.add(NaN);
  assert.deepEqual(filter.toBytes(), new BloomFilter().toBytes());
  assert.deepEqual([filter.contains(null), filter.contains(NaN)], [null, null]);
});

test("alternating add and contains loses no key, while memory grows", () => {
  const filter = new BloomFilter();
  const others = [];
  for (let i = 0; i < 100_000; i++) {
    filter.add(`k${i}`);
    assert(filter.contains(`k${i}`) && filter.contains(`k${i >> 1}`));
    if (i % 10_000 === 0)
      others.push(new BloomFilter({ bits: 8e7, hashes: 1 }));
  }
});

test("options, byte arrays and iterables may come from another realm", () => {
  const keys = ["a", new Uint8Array([1]), new Uint8Array(2), "b"];
  const expected = buildWithAdd(keys).toBytes();
  const list = `["a", new Uint8Array([1]), new ArrayBuffer(2), "b"]`;
  for (const source of [list, `new Set(${list})`, `${list}.values()`]) {
    const filter = new BloomFilter(
      runInNewContext(`(${JSON.stringify(FIXED_OPTIONS)})`),
    );
    filter.addAll(runInNewContext(source));
    assert.deepEqual(filter.toBytes(), expected);
  }
  const bytes = runInNewContext("Uint8Array.from(expected)", { expected });
  for (const input of [bytes, bytes.buffer])
    assert.deepEqual(BloomFilter.from(input).toBytes(), expected);
  assert.deepEqual(
    buildWithAdd(keys, { __proto__: null, ...FIXED_OPTIONS }).toBytes(),
    expected,
  );
});

test("addAll has the effect of add, for every length and encoding", () => {
  const pieces = [
    "",
    "a",
    "12",
    "\0",
    "é",
    "€",
    "😀",
    "\ud83d",
    "\ude00",
    "x".repeat(30),
  ];
  const pairs = pieces.flatMap((first) =>
    pieces.map((second) => first + second),
  );
  for (const keys of [
    [],
    createStrings(5000),
    [...createStrings(300, "é"), "😀€", ...createStrings(300)],
    pairs.flatMap((first) => pairs.flatMap((second) => [first, second])),
    [16383, 16384, 16385, 1, 16383, 70000].flatMap((length) => [
      "€".repeat(length),
      "x".repeat(length),
    ]),
    ["a", 1.5, "b", null, NaN, 2n, new Uint8Array(3), "c"],
  ]) {
    for (const options of [FIXED_OPTIONS, {}]) {
      for (const iterable of [keys, keys.values()]) {
        const filter = new BloomFilter(options);
        filter.addAll(iterable);
        assert.deepEqual(
          filter.toBytes(),
          buildWithAdd(keys, options).toBytes(),
        );
      }
    }
  }
});

test("addAll rejects a single key and a value that is not iterable", () => {
  const filter = new BloomFilter();
  for (const key of [
    "abc",
    Object("abc"),
    Buffer.from("abc"),
    new ArrayBuffer(1),
  ])
    assert.throws(() => filter.addAll(key), /iterable of keys.*pass it to add/);
  for (const value of [undefined, null, 1, {}, (async function* () {})()])
    assert.throws(() => filter.addAll(value), /iterable of keys/);
  assert.equal(filter.count(), 0);
});

test("addAll keeps the keys before an error, and closes the iterator", () => {
  const keys = createStrings(300);
  let isClosed = false;
  function* yieldInvalidKey() {
    try {
      yield* [...keys, undefined, "later"];
    } finally {
      isClosed = true;
    }
  }
  function* throwAfterKeys() {
    yield* keys;
    throw new Error("read failed");
  }
  for (const [iterable, cause] of [
    [[...keys, undefined, "later"], /a key must be/],
    [yieldInvalidKey(), /a key must be/],
    [throwAfterKeys(), /read failed/],
  ]) {
    const filter = new BloomFilter(FIXED_OPTIONS);
    assert.throws(() => filter.addAll(iterable), cause);
    assert.deepEqual(filter.toBytes(), buildWithAdd(keys).toBytes());
  }
  assert(isClosed);
});

test("the iterator of addAll may use the filter and others", () => {
  const keys = createStrings(600);
  const [filter, other] = [0, 1].map(() => new BloomFilter(FIXED_OPTIONS));
  function* generateKeys() {
    for (const [i, key] of keys.entries()) {
      yield key;
      other.addAll([key]);
      if (i % 7 === 0) assert(filter.contains(key));
      if (i % 11 === 0) filter.addAll([keys[0]]);
      if (i % 100 === 0) assert.deepEqual(filter.toBytes(), other.toBytes());
    }
  }
  filter.addAll(generateKeys());
  assert.deepEqual(filter.toBytes(), buildWithAdd(keys).toBytes());
  function* disposeBetweenKeys() {
    yield "a";
    filter[Symbol.dispose]();
    yield "b";
  }
  assert.throws(() => filter.addAll(disposeBetweenKeys()), /is disposed/);
});

test("a disposed filter throws, and does not affect others", () => {
  const filter = buildWithAdd(["a"]);
  {
    using alias = filter;
    assert(alias.contains("a"));
  }
  const other = buildWithAdd(["b"]); // reuses the memory
  filter[Symbol.dispose]();
  for (const method of ["add", "addAll", "contains", "count", "fpr", "toBytes"])
    assert.throws(() => filter[method]([]), /the filter is disposed/);
  assert.throws(() => BloomFilter.union(other, filter), /is disposed/);
  assert.deepEqual(other.toBytes(), buildWithAdd(["b"]).toBytes());
});

test("a union is independent of its inputs, and accepts more keys", () => {
  for (const options of [FIXED_OPTIONS, {}, { bits: 2e8, hashes: 1 }]) {
    for (const keys of [[], ["a", "b"]]) {
      const inputs = [keys.slice(0, 1), keys.slice(1)].map((part) =>
        buildWithAdd(part, options),
      );
      const union = BloomFilter.union(...inputs, inputs[0]);
      const laterKeys = createStrings(2000);
      union.addAll(laterKeys);
      assert.deepEqual(
        inputs.map((input) => input.count()),
        [keys.length / 2, keys.length / 2],
      );
      inputs.forEach((input) => input[Symbol.dispose]());
      assert([...keys, ...laterKeys].every((key) => union.contains(key)));
    }
  }
});

test("invalid unions and an empty bloomKey throw, with the cause", () => {
  const fullFilters = ["a", "b", "c"].map((prefix) =>
    buildWithAdd(createStrings(1000, prefix), {}),
  );
  for (const [inputs, cause] of [
    [[], /at least one filter/],
    [[null], /must be a BloomFilter; got null/],
    [[fullFilters], /must be a BloomFilter.*Array/],
    [[fullFilters[0], buildWithAdd([])], /cannot be merged/],
    [
      [buildWithAdd([], { bits: 8, hashes: 5 }), buildWithAdd([])],
      /cannot be merged/,
    ],
    [fullFilters, /would have a rate of 0\.02/],
  ]) {
    assert.throws(() => BloomFilter.union(...inputs), cause);
  }
  assert(
    BloomFilter.union(...fullFilters, new BloomFilter({ rate: 0.03 })).contains(
      "c1",
    ),
  );
  assert.throws(() => bloomKey(), /at least one value/);
});

// Each loop allocates 500 MB or more in total.
for (const [name, count, body] of [
  ["loaded filters", 3000, "BloomFilter.from(bytes).contains(1)"],
  [
    "loaded filters, yielding",
    1000,
    "BloomFilter.from(bytes).contains(1); await new Promise(setImmediate)",
  ],
  ["small filters", 1_000_000, "new BloomFilter().add(i)"],
  ["large filters", 12, "new BloomFilter({ bits: 8e8, hashes: 1 }).add(i)"],
  [
    "growing filters",
    50,
    "const filter = new BloomFilter(); for (let j = 0; j < 8e5; j++) filter.add(j)",
  ],
  [
    "disposed filters",
    20,
    "using filter = new BloomFilter({ bits: 4e8, hashes: 1 })",
  ],
  ["unions", 500, "BloomFilter.union(source, source)"],
  [
    "corrupt filters",
    500,
    "try { BloomFilter.from(bytes.subarray(1)) } catch {}",
  ],
]) {
  test(`a loop that creates ${name} stays under 300 MB`, () => {
    const program = `
      import { BloomFilter } from "sqlite-bloom/filter";
      const source = new BloomFilter({ bits: 9.6e6, hashes: 7 });
      const bytes = source.toBytes();
      for (let i = 0; i < ${count}; i++) { ${body} }
      console.log(process.resourceUsage().maxRSS);`;
    const peakSize =
      1024 *
      Number(
        execFileSync(process.execPath, [
          "--input-type=module",
          "--eval",
          program,
        ]),
      );
    assert(peakSize > 0 && peakSize < 300e6, `${peakSize} bytes resident`);
  });
}

test("a reachable filter does not retain the memory of unreachable ones", async () => {
  const reachable = [];
  globalThis.gc();
  await new Promise((resolve) => setTimeout(resolve, 100));
  const before = process.memoryUsage().rss;
  for (let i = 0; i < 50; i++) {
    reachable.push(new BloomFilter());
    for (let j = 0; j < 10; j++) new BloomFilter({ bits: 8e6, hashes: 1 });
    globalThis.gc();
    await new Promise((resolve) => setTimeout(resolve));
  }
  assert(
    process.memoryUsage().rss - before < 100e6 && !reachable[0].contains(1),
  );
});
