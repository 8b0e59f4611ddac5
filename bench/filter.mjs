// sqlite-bloom/filter beside npm's bloomfilter and bloom-filters. `make bench-js` runs it.
import bloomFilters from "bloom-filters";
import { BloomFilter as Bloomfilter } from "bloomfilter";
import { readFileSync } from "node:fs";
import { BloomFilter } from "sqlite-bloom/filter";

const KEY_COUNT = 200_000;
const CHUNK_SIZE = 5000;
const ROUND_COUNT = 15;
const [BITS, HASHES] = [9.6 * KEY_COUNT, 7];

const words = readFileSync(
  "/usr/share/dict/american-english-insane",
  "utf8",
).split("\n");

/**
 * Parsing makes the strings flat, as a program's input would be.
 * @param {(i: number) => string} createKey
 * @returns {string[][]} the members, and as many absent keys
 */
function generateKeys(createKey) {
  return [0, 1].map((odd) =>
    JSON.parse(
      JSON.stringify(
        Array.from({ length: KEY_COUNT }, (_, i) => createKey(2 * i + odd)),
      ),
    ),
  );
}

const keySets = {
  "short strings": generateKeys((i) => words[i]),
  URLs: generateKeys(
    (i) =>
      `https://www.${words[(i * 7919) % 5000]}.example/${words[i]}/${words[(i * 31) % 600000]}?id=${i}`,
  ),
};

// A WebAssembly module whose export `f` takes four integers, and returns the last.
const { f: callEmptyFunction } = new WebAssembly.Instance(
  new WebAssembly.Module(
    Uint8Array.fromHex(
      "0061736d0100000001090160047f7f7f7f017f03020100070501016600000a0601040020030b",
    ),
  ),
).exports;
const encoder = new TextEncoder();
const scratch = new Uint8Array(1 << 16);

/** Copies `key` as arena.js does, and calls the empty function. */
function copyKey(key) {
  let size = key.length;
  let codeUnitBits = size > 24 ? 0x80 : 0;
  if (size <= 24)
    for (let i = 0; i < size; i++)
      codeUnitBits |= scratch[i] = key.charCodeAt(i);
  if (codeUnitBits >= 0x80) size = encoder.encodeInto(key, scratch).written;
  return callEmptyFunction(0, 0, 0, size);
}

/** Copies `keys` as addAll does, and calls the empty function for each batch. */
function copyBatches(keys) {
  for (let start = 0; start < keys.length; start += 250) {
    let text = "";
    for (let i = start; i < start + 250; i++) text += keys[i];
    callEmptyFunction(0, 0, 0, encoder.encodeInto(text, scratch).written);
  }
}

// Each library has its own loops, so that no call site sees more than one. A library without addAll
// uses its loop of add.
const libraries = {
  "sqlite-bloom": {
    createFilter: () => new BloomFilter({ bits: BITS, hashes: HASHES }),
    addAll: (f, keys) => f.addAll(keys),
    add: (f, keys) => keys.forEach((key) => f.add(key)),
    countHits: (f, keys) => keys.reduce((sum, key) => sum + f.contains(key), 0),
  },
  "copy and empty call only": {
    createFilter: () => null,
    addAll: (_, keys) => copyBatches(keys),
    add: (_, keys) => keys.forEach((key) => copyKey(key)),
    countHits: (_, keys) => keys.reduce((sum, key) => sum + copyKey(key), 0),
  },
  bloomfilter: {
    createFilter: () => new Bloomfilter(BITS, HASHES),
    add: (f, keys) => keys.forEach((key) => f.add(key)),
    countHits: (f, keys) => keys.reduce((sum, key) => sum + f.test(key), 0),
  },
  "bloom-filters": {
    maxRoundCount: 1,
    createFilter: () => new bloomFilters.BloomFilter(BITS, HASHES),
    add: (f, keys) => keys.forEach((key) => f.add(key)),
    countHits: (f, keys) => keys.reduce((sum, key) => sum + f.has(key), 0),
  },
};

const splitIntoChunks = (keys) =>
  Array.from({ length: KEY_COUNT / CHUNK_SIZE }, (_, i) =>
    keys.slice(i * CHUNK_SIZE, (i + 1) * CHUNK_SIZE),
  );

/** Returns the milliseconds that `operation` takes on each of `chunks`. */
function measureChunks(operation, filter, chunks) {
  return chunks.map((keys) => {
    const start = performance.now();
    operation(filter, keys);
    return performance.now() - start;
  });
}

/** Returns the chunk times of addAll, add, hits and misses. */
function measureRound(
  { createFilter, add, addAll, countHits },
  members,
  absentKeys,
) {
  const filter = createFilter();
  const addTimes = measureChunks(add, filter, members);
  return [
    addAll ? measureChunks(addAll, createFilter(), members) : addTimes,
    addTimes,
    measureChunks(countHits, filter, members),
    measureChunks(countHits, filter, absentKeys),
  ];
}

/** Returns nanoseconds per key for each operation, from the best time of each chunk. */
function computeBestTimes(rounds) {
  return rounds[0].map((chunkTimes, operation) => {
    const best = chunkTimes.map((_, chunk) =>
      Math.min(...rounds.map((round) => round[operation][chunk])),
    );
    return (best.reduce((sum, time) => sum + time) * 1e6) / KEY_COUNT;
  });
}

console.log(
  "| ns per key (speed relative to bloomfilter) | library | addAll | add | hits | misses |",
);
console.log("|---|---|--:|--:|--:|--:|");
for (const [keySet, keys] of Object.entries(keySets)) {
  const [members, absentKeys] = keys.map(splitIntoChunks);
  const rounds = {};
  for (let round = 0; round < ROUND_COUNT; round++)
    for (const [name, library] of Object.entries(libraries))
      if (round < (library.maxRoundCount ?? ROUND_COUNT))
        (rounds[name] ??= []).push(measureRound(library, members, absentKeys));
  const baseline = computeBestTimes(rounds.bloomfilter);
  for (const name of Object.keys(libraries)) {
    const cells = computeBestTimes(rounds[name]).map(
      (time, i) => `${time.toFixed(0)} (${(baseline[i] / time).toFixed(2)}x)`,
    );
    console.log(`| ${keySet} | ${name} | ${cells.join(" | ")} |`);
  }
}
