// The instances of the WebAssembly module, which hold the filters, and the copying of keys to them.
//
// Its memory never shrinks, and finalizers do not run during a busy loop. So an instance that has
// grown large gets no more filters, and is freed once all of its filters are garbage-collected.
import { wasm } from "./wasm.js";

/** The values of key_operation in bridge.c. */
export const OPERATION_CONTAINS = 0,
  OPERATION_ADD = 1,
  OPERATION_HASH = 2;

/** The limits of addTexts: the number of strings, and their total length. */
export const MAX_BATCH_COUNT = 256,
  MAX_BATCH_LENGTH = 16384;

const MAX_SHARED_ARENA_SIZE = 16 << 20;
const PRESSURE_BUFFER_SIZE = 32 << 20; // glibc maps an allocation this large, so it stays unwritten
const SCRATCH_SIZE = 3 * MAX_BATCH_LENGTH; // UTF-8 takes up to 3 bytes per UTF-16 code unit

/** Up to this length, a loop copies ASCII faster than TextEncoder does. */
const MAX_SHORT_TEXT_LENGTH = 24;

const encoder = new TextEncoder();

const module = new WebAssembly.Module(Uint8Array.fromBase64(wasm));

// snprintf links in the C library's file I/O, which the core never calls. 8 is WASI's EBADF.
const returnBadDescriptor = () => 8;
const { pow, log2, log1p, expm1 } = Math;
const imports = {
  Math: { pow, log2, log1p, expm1 },
  wasi_snapshot_preview1: {
    fd_close: returnBadDescriptor,
    fd_seek: returnBadDescriptor,
    fd_write: returnBadDescriptor,
  },
};

/**
 * The exports of bridge.c.
 * @typedef {"allocate_memory" | "free_memory" | "allocate_filter" | "free_filter"
 *   | "init_fixed_filter" | "init_scalable_filter" | "init_from_bytes" | "merge_union_input"
 *   | "finish_union" | "get_exceeded_fpr" | "process_text_key" | "process_blob_key"
 *   | "process_real_key" | "process_integer_key" | "add_text_keys" | "flush_filter"
 *   | "serialize_filter" | "count_keys" | "compute_fpr" | "get_error_message"} ExportName
 * @typedef {Record<ExportName, (...values: (number | bigint)[]) => number>
 *   & { combine_hashed_key: (combinedKey: bigint) => bigint, memory: WebAssembly.Memory }} Core
 */

export class Arena {
  /** @type {Arena | undefined} */
  static #shared;

  core = /** @type {Core} */ (
    new WebAssembly.Instance(module, {
      ...imports,
      arena: { check_growth: () => this.#checkGrowth() },
    }).exports
  );
  /** A view of the whole memory. It is replaced when the memory grows. */
  memoryView = new Uint8Array(this.core.memory.buffer);
  #scratchAddress = 0;
  #scratchView = new Uint8Array(0);
  #lengthsView = new Uint16Array(0);
  /** @type {ArrayBuffer[]} */
  #pressureBuffers = [];
  /**
   * A registry keeps its entries until their finalizers run, so a global one would grow during a
   * busy loop. This one is collected with the arena.
   * @type {FinalizationRegistry<number>}
   */
  #registry = new FinalizationRegistry(this.core.free_filter);

  constructor() {
    this.#scratchAddress = this.#allocateMemory(
      SCRATCH_SIZE + 2 * MAX_BATCH_COUNT,
    );
    this.#createViews();
  }

  /**
   * Returns the arena for a new filter of about `size` bytes.
   * @param {number} size
   * @returns {Arena}
   */
  static selectForSize(size) {
    if (size <= MAX_SHARED_ARENA_SIZE) return (Arena.#shared ??= new Arena());
    const arena = new Arena();
    arena.#addMemoryPressure(size);
    return arena;
  }

  #createViews() {
    const { buffer } = this.core.memory;
    this.memoryView = new Uint8Array(buffer);
    this.#scratchView = new Uint8Array(
      buffer,
      this.#scratchAddress,
      SCRATCH_SIZE,
    );
    this.#lengthsView = new Uint16Array(
      buffer,
      this.#scratchAddress + SCRATCH_SIZE,
      MAX_BATCH_COUNT,
    );
  }

  #checkGrowth() {
    if (this.memoryView.length > 0) return; // a detached view has length 0
    this.#createViews();
    const size = this.memoryView.length;
    if (size <= MAX_SHARED_ARENA_SIZE) return;
    if (Arena.#shared === this) Arena.#shared = undefined;
    this.#addMemoryPressure(size);
  }

  /**
   * Makes the garbage collector count more than `size` bytes for this arena. The V8 of Node.js 26
   * counts only the initial size of a WebAssembly memory, so gigabytes of unreachable arenas would
   * not trigger a collection. It does count an ArrayBuffer, whose pages are never written and so not
   * resident. Each such allocation also advances a collection in progress.
   * @param {number} size
   */
  #addMemoryPressure(size) {
    while (
      this.#pressureBuffers.length * PRESSURE_BUFFER_SIZE <
      size + PRESSURE_BUFFER_SIZE
    )
      this.#pressureBuffers.push(new ArrayBuffer(PRESSURE_BUFFER_SIZE));
  }

  /**
   * @param {number} size
   * @returns {number}
   */
  #allocateMemory(size) {
    return this.#checkPointer(
      size < 2 ** 31 ? this.core.allocate_memory(size) : 0,
    );
  }

  /**
   * Copies `size` bytes to a new allocation, and returns its address. `getBytes` is called after
   * the allocation, which can detach a view of this arena.
   * @param {number} size
   * @param {() => Uint8Array} getBytes
   * @returns {number}
   */
  copyToMemory(size, getBytes) {
    const address = this.#allocateMemory(size + 1);
    this.memoryView.set(getBytes(), address);
    return address;
  }

  /**
   * Allocates an uninitialized filter, which is freed after `owner` is garbage-collected.
   * @param {object} owner
   * @returns {number}
   */
  allocateFilter(owner) {
    const filter = this.#checkPointer(this.core.allocate_filter());
    this.#registry.register(owner, filter, owner);
    return filter;
  }

  /**
   * @param {object} owner
   * @param {number} filter
   */
  freeFilter(owner, filter) {
    this.#registry.unregister(owner);
    this.core.free_filter(filter);
  }

  /**
   * @param {number} filter
   * @param {number} operation
   * @param {string} text
   * @returns {number}
   */
  processText(filter, operation, text) {
    const scratch = this.#scratchView;
    let size = text.length;
    let codeUnitBits = 0x80;
    if (size <= MAX_SHORT_TEXT_LENGTH) {
      codeUnitBits = 0;
      for (let i = 0; i < size; i++)
        codeUnitBits |= scratch[i] = text.charCodeAt(i);
    } else if (size > MAX_BATCH_LENGTH) {
      return this.processBytes(
        this.core.process_text_key,
        filter,
        operation,
        encoder.encode(text),
      );
    }
    if (codeUnitBits >= 0x80) size = encoder.encodeInto(text, scratch).written;
    return this.checkResult(
      this.core.process_text_key(filter, operation, this.#scratchAddress, size),
    );
  }

  /**
   * Adds the first `count` of `texts`. Encoding their concatenation takes 18 ns per string, where
   * one call of TextEncoder takes 55 ns.
   * @param {number} filter
   * @param {string[]} texts
   * @param {number} count
   */
  addTexts(filter, texts, count) {
    const lengths = this.#lengthsView;
    let concatenation = "";
    for (let i = 0; i < count; i++) {
      concatenation += texts[i];
      lengths[i] = texts[i].length;
    }
    const { read, written } = encoder.encodeInto(
      concatenation,
      this.#scratchView,
    );
    const addedCount = this.checkResult(
      this.core.add_text_keys(
        filter,
        this.#scratchAddress,
        written - read,
        lengths.byteOffset,
        count,
      ),
    );
    for (let i = addedCount; i < count; i++)
      this.processText(filter, OPERATION_ADD, texts[i]);
  }

  /**
   * @param {(...values: number[]) => number} processKey
   * @param {number} filter
   * @param {number} operation
   * @param {Uint8Array} bytes
   * @returns {number}
   */
  processBytes(processKey, filter, operation, bytes) {
    if (bytes.length <= SCRATCH_SIZE) {
      this.#scratchView.set(bytes);
      return this.checkResult(
        processKey(filter, operation, this.#scratchAddress, bytes.length),
      );
    }
    const address = this.copyToMemory(bytes.length, () => bytes);
    const result = processKey(filter, operation, address, bytes.length);
    this.core.free_memory(address);
    return this.checkResult(result);
  }

  /**
   * Throws if `result` is a negated error status, and otherwise returns it.
   * @param {number} result
   * @returns {number}
   */
  checkResult(result) {
    if (result >= 0) return result;
    const text = this.memoryView.subarray(this.core.get_error_message(result));
    throw new Error(
      `the filter ${new TextDecoder().decode(text.subarray(0, text.indexOf(0)))}`,
    );
  }

  /**
   * @param {number} pointer
   * @returns {number}
   */
  #checkPointer(pointer) {
    if (pointer === 0)
      throw new RangeError("the filter cannot allocate enough memory");
    return pointer >>> 0;
  }
}
