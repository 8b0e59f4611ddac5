/// <reference lib="esnext.disposable" />

/** Strings, numbers, BigInts and byte arrays are SQL's TEXT, REAL, INTEGER and BLOB. */
export type Key = string | number | bigint | Uint8Array | ArrayBuffer;

/** A filter that sizes itself, at a rate of 0.01 unless given, or one with fixed bit and hash counts. */
export type Options = { rate?: number } | { bits: number; hashes: number };

/** SQL's `bloom_key`: one key for a row of values. Returns null if any is null or NaN. */
export function bloomKey(...values: Exclude<Key, number>[]): bigint;
export function bloomKey(...values: (Key | null)[]): bigint | null;

/** A Bloom filter with the keys and the bytes of sqlite-bloom's. */
export class BloomFilter implements Disposable {
  constructor(options?: Options);

  /** Copies and verifies a filter of any kind. Throws if it is corrupt or not a filter. */
  static from(bytes: Uint8Array | ArrayBuffer): BloomFilter;

  /** SQL's `bloom_union`: a new filter with the keys of all. Throws if they cannot be merged. */
  static union(...filters: BloomFilter[]): BloomFilter;

  /** Skips null, and NaN, which SQLite treats as NULL. */
  add(key: Key | null): void;

  /**
   * Has the effect of `add` on each key in order: after an error, the earlier keys remain. Throws
   * if `keys` is itself a key: a string or a byte array.
   */
  addAll(keys: Iterable<Key | null> & object): void;

  /** False is certainly absent, and true probably present. Returns null for null and NaN. */
  contains(key: Exclude<Key, number>): boolean;
  contains(key: Key | null): boolean | null;

  /** SQL's `bloom_count`: the estimated number of distinct keys, or null if every bit is set. */
  count(): number | null;

  /** SQL's `bloom_fpr`: the false-positive rate, from the bits that are set. */
  fpr(): number;

  /** A BLOB that SQL accepts. */
  toBytes(): Uint8Array;

  /** Frees the filter without waiting for garbage collection. Every other method then throws. */
  [Symbol.dispose](): void;
}
