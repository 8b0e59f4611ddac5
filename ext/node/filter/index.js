// The public API: checks its arguments, and passes them to the core. index.d.ts describes it.
import {
  Arena,
  MAX_BATCH_COUNT,
  MAX_BATCH_LENGTH,
  OPERATION_ADD,
  OPERATION_CONTAINS,
  OPERATION_HASH,
} from "./arena.js";

/**
 * The private option through which `from` and `union` tell the constructor how to create a filter.
 * @typedef {{ size: number, initFilter: (arena: Arena, filter: number) => void }} Initializer
 */
const INITIALIZER = Symbol();

/**
 * @param {unknown} value
 * @returns {string}
 */
function describeValue(value) {
  return typeof value === "number" || value === null
    ? String(value)
    : `a value of type ${value?.constructor?.name ?? typeof value}`;
}

/**
 * @param {unknown} value
 * @returns {Uint8Array | undefined}
 */
function convertToBytes(value) {
  const type = Object.prototype.toString.call(value); // unlike instanceof, it crosses realms
  if (type === "[object ArrayBuffer]")
    return new Uint8Array(/** @type {ArrayBuffer} */ (value));
  return type === "[object Uint8Array]"
    ? /** @type {Uint8Array} */ (value)
    : undefined;
}

/**
 * @param {string} name
 * @param {unknown} value
 * @param {number} maximum
 * @returns {number}
 */
function checkIntegerOption(name, value, maximum) {
  if (
    typeof value === "number" &&
    Number.isInteger(value) &&
    value >= 1 &&
    value <= maximum
  )
    return value;
  throw new RangeError(
    `${name} must be a whole number from 1 to ${maximum}; got ${describeValue(value)}`,
  );
}

/**
 * @param {{ rate?: number, bits?: number, hashes?: number }} options
 * @returns {Initializer}
 */
function parseOptions(options) {
  // Each realm has its own Object, and an object with no prototype has no constructor.
  const isPlainObject =
    typeof options === "object" &&
    options !== null &&
    (options.constructor?.name ?? "Object") === "Object";
  const names = isPlainObject ? Object.keys(options).sort().join() : undefined;
  if (names !== "" && names !== "rate" && names !== "bits,hashes") {
    throw new TypeError(
      `the options must be { rate } or { bits, hashes }; got ${names === undefined ? describeValue(options) : `{ ${names} }`}`,
    );
  }
  const { rate = 0.01 } = options;
  if (typeof rate !== "number" || !(rate >= 1e-9 && rate < 1)) {
    throw new RangeError(
      `rate must be at least 1e-9 and less than 1, such as 0.01 for 1%; got ${describeValue(rate)}`,
    );
  }
  const bits =
    names === "bits,hashes"
      ? checkIntegerOption("bits", options.bits, 7_999_999_744)
      : 0;
  const hashes = bits && checkIntegerOption("hashes", options.hashes, 255);
  return {
    size: bits / 8,
    initFilter: (arena, filter) =>
      arena.checkResult(
        bits
          ? arena.core.init_fixed_filter(filter, bits, hashes)
          : arena.core.init_scalable_filter(filter, rate),
      ),
  };
}

/**
 * Applies `operation` to `key`. Returns the core's result, or null if `key` is NULL in SQL.
 * @param {Arena} arena
 * @param {number} filter
 * @param {number} operation
 * @param {unknown} key
 * @returns {number | null}
 */
function processKey(arena, filter, operation, key) {
  if (typeof key === "string") return arena.processText(filter, operation, key);
  if (key === null || Number.isNaN(key)) return null;
  if (typeof key === "number")
    return arena.checkResult(
      arena.core.process_real_key(filter, operation, key),
    );
  if (typeof key === "bigint") {
    if (BigInt.asIntN(64, key) !== key)
      throw new RangeError(
        `${key} is outside SQLite's 64-bit range; pass it as a string`,
      );
    return arena.checkResult(
      arena.core.process_integer_key(filter, operation, key),
    );
  }
  const bytes = convertToBytes(key);
  if (!bytes)
    throw new TypeError(
      `a key must be a string, a number, a BigInt, a Uint8Array or null; got ${describeValue(key)}`,
    );
  return arena.processBytes(
    arena.core.process_blob_key,
    filter,
    operation,
    bytes,
  );
}

/**
 * @param {unknown[]} values
 * @returns {bigint | null}
 */
export function bloomKey(...values) {
  if (values.length === 0)
    throw new TypeError("bloomKey needs at least one value");
  const arena = Arena.selectForSize(0);
  let combinedKey = 0n;
  let hasNull = false;
  for (const value of values) {
    if (processKey(arena, 0, OPERATION_HASH, value) === null) hasNull = true;
    else combinedKey = arena.core.combine_hashed_key(combinedKey);
  }
  return hasNull ? null : combinedKey;
}

export class BloomFilter {
  /** @type {Arena | undefined} undefined once the filter is disposed */
  #arena;
  #filter;
  /** @type {string[]} the strings that addAll has read but not yet added */
  #batch = [];
  #batchCount = 0;
  #batchLength = 0;

  /** @param {{ rate?: number, bits?: number, hashes?: number, [INITIALIZER]?: Initializer }} [options] */
  constructor(options = {}) {
    const { size, initFilter } =
      options?.[INITIALIZER] ?? parseOptions(options);
    this.#arena = Arena.selectForSize(size);
    this.#filter = this.#arena.allocateFilter(this);
    try {
      initFilter(this.#arena, this.#filter);
    } catch (error) {
      this.#freeFilter();
      throw error;
    }
  }

  /**
   * @param {Uint8Array | ArrayBuffer} bytes
   * @returns {BloomFilter}
   */
  static from(bytes) {
    const serialized = convertToBytes(bytes);
    if (!serialized)
      throw new TypeError(
        `a filter must be a Uint8Array or an ArrayBuffer; got ${describeValue(bytes)}`,
      );
    const size = serialized.length;
    /** @type {Initializer["initFilter"]} */
    const initFilter = (arena, filter) => {
      const address = arena.copyToMemory(size, () => serialized);
      arena.checkResult(arena.core.init_from_bytes(filter, address, size));
    };
    return new BloomFilter({ [INITIALIZER]: { size, initFilter } });
  }

  /**
   * @param {BloomFilter[]} filters
   * @returns {BloomFilter}
   */
  static union(...filters) {
    if (filters.length === 0)
      throw new TypeError("union needs at least one filter");
    const sizes = filters.map((input) => {
      if (!(#filter in Object(input)))
        throw new TypeError(
          `each argument of union must be a BloomFilter; got ${describeValue(input)}`,
        );
      return input.#flushFilter();
    });
    /** @type {Initializer["initFilter"]} */
    const initFilter = (arena, filter) => {
      for (const [i, input] of filters.entries()) {
        const address = arena.copyToMemory(sizes[i], () =>
          input.#getSerializedView(),
        );
        arena.checkResult(
          arena.core.merge_union_input(filter, address, sizes[i]),
        );
      }
      const result = arena.core.finish_union(filter);
      const fpr = arena.core.get_exceeded_fpr(filter);
      if (fpr > 0)
        throw new RangeError(
          `the union would have a rate of ${fpr.toPrecision(3)}, which exceeds the rate of every input; to accept that, merge in an empty filter with a higher rate too`,
        );
      arena.checkResult(result);
    };
    const size = sizes.reduce((a, b) => Math.max(a, b));
    return new BloomFilter({ [INITIALIZER]: { size, initFilter } });
  }

  /** @param {unknown} key */
  add(key) {
    processKey(this.#prepareArena(), this.#filter, OPERATION_ADD, key);
  }

  /** @param {Iterable<unknown>} keys */
  addAll(keys) {
    this.#prepareArena();
    if (
      Object.prototype.toString.call(keys) === "[object String]" ||
      convertToBytes(keys)
    )
      throw new TypeError(
        `addAll needs an iterable of keys; got one key, ${describeValue(keys)}: pass it to add`,
      );
    if (typeof keys?.[Symbol.iterator] !== "function")
      throw new TypeError(
        `addAll needs an iterable of keys; got ${describeValue(keys)}`,
      );
    try {
      // V8 does not inline an array's iterator in a long loop, which costs 8 ns per key.
      if (
        Array.isArray(keys) &&
        keys[Symbol.iterator] === Array.prototype.values
      )
        for (let i = 0; i < keys.length; i++) this.#batchKey(keys[i]);
      else for (const key of keys) this.#batchKey(key);
    } finally {
      if (this.#batchCount > 0) this.#prepareArena();
      this.#batch.length = 0;
    }
  }

  /**
   * @param {unknown} key
   * @returns {boolean | null}
   */
  contains(key) {
    const result = processKey(
      this.#prepareArena(),
      this.#filter,
      OPERATION_CONTAINS,
      key,
    );
    return result === null ? null : result === 1;
  }

  /** @returns {number | null} */
  count() {
    this.#flushFilter();
    const keyCount = this.#prepareArena().core.count_keys(this.#filter);
    return keyCount < 0 ? null : keyCount;
  }

  /** @returns {number} */
  fpr() {
    this.#flushFilter();
    return this.#prepareArena().core.compute_fpr(this.#filter);
  }

  /** @returns {Uint8Array} */
  toBytes() {
    return this.#getSerializedView().slice();
  }

  [Symbol.dispose]() {
    this.#freeFilter();
  }

  #freeFilter() {
    this.#arena?.freeFilter(this, this.#filter);
    this.#arena = undefined;
    this.#batchCount = 0;
  }

  /** @param {unknown} key */
  #batchKey(key) {
    if (typeof key !== "string" || key.length > MAX_BATCH_LENGTH) {
      processKey(this.#prepareArena(), this.#filter, OPERATION_ADD, key);
      return;
    }
    if (
      this.#batchCount === MAX_BATCH_COUNT ||
      this.#batchLength + key.length > MAX_BATCH_LENGTH
    )
      this.#prepareArena();
    this.#batch[this.#batchCount++] = key;
    this.#batchLength += key.length;
  }

  /**
   * Adds the batch, and returns the arena. Every operation starts here, so an iterator that uses
   * the filter during addAll sees all the keys that it has yielded.
   * @returns {Arena}
   */
  #prepareArena() {
    const arena = this.#arena;
    if (arena === undefined) throw new ReferenceError("the filter is disposed");
    const count = this.#batchCount;
    if (count > 0) {
      this.#batchCount = this.#batchLength = 0;
      arena.addTexts(this.#filter, this.#batch, count);
    }
    return arena;
  }

  /** @returns {number} the size of the serialized filter */
  #flushFilter() {
    const arena = this.#prepareArena();
    return arena.checkResult(arena.core.flush_filter(this.#filter));
  }

  /** @returns {Uint8Array} a view that is valid until the arena's next allocation */
  #getSerializedView() {
    const size = this.#flushFilter();
    const arena = this.#prepareArena();
    const address = arena.core.serialize_filter(this.#filter) >>> 0;
    return arena.memoryView.subarray(address, address + size);
  }
}
