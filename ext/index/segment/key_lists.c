#include "key_lists.h"

static constexpr size_t RECORD_SIZE = 10;

static uint64_t count_records(bloom_key_lists lists) {
  return (lists.extent->size - lists.offset) / RECORD_SIZE;
}

static uint64_t count_listed_keys(const bloom_summary *summary) {
  return summary->params.hash_count == 0 ? summary->params.bit_count / 64 : 0;
}

/* The next key of one list, in a heap with the minimum on top. */
typedef struct {
  uint64_t key;
  uint32_t summary;
  uint32_t next_index;
} list_cursor;

static void sift_down(list_cursor *heap, size_t count, size_t at) {
  list_cursor moving = heap[at];
  for (size_t child = 0; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && heap[child + 1].key < heap[child].key;
    if (moving.key <= heap[child].key) {
      break;
    }
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

/* The keys of one list that are in memory: all of them, unless the list is deferred. */
typedef struct {
  uint8_t *keys;
  uint32_t capacity;
  uint32_t end_index; /* in the list, of the key after the buffer */
} list_buffer;

/* Sets cursor->key to the next key of `summary`, and refills `buffer` if it is exhausted. */
static bool advance_list_cursor(list_cursor *cursor, const bloom_summary *summary,
                                list_buffer *buffer, bloom_summary_loader loader,
                                bloom_error *error) {
  uint64_t index = cursor->next_index++;
  if (index == buffer->end_index) {
    uint64_t remaining_count = count_listed_keys(summary) - index;
    uint64_t count = remaining_count < buffer->capacity ? remaining_count : buffer->capacity;
    buffer->end_index += buffer->capacity;
    if (!loader.read_bits(loader.state, summary, (bloom_byte_range){8 * index, 8 * count},
                          buffer->keys, error)) {
      return false;
    }
  }
  cursor->key = bloom_load_u64(buffer->keys + 8 * (index + buffer->capacity - buffer->end_index));
  return true;
}

/* Gives each deferred list the same fraction of its size, so all are refilled equally often.
 * Returns the allocation that they share, or nullptr if there is no memory. */
static uint8_t *allocate_list_buffers(const bloom_summary *summaries, size_t count,
                                      uint64_t buffer_size, list_buffer *buffers) {
  uint64_t deferred_size = 0;
  for (size_t i = 0; i < count; i++) {
    deferred_size += summaries[i].bits ? 0 : 8 * count_listed_keys(&summaries[i]);
  }
  uint64_t refill_count = deferred_size > buffer_size ? (deferred_size - 1) / buffer_size + 1 : 1;
  uint8_t *keys =
      sqlite3_malloc64(deferred_size > 0 ? deferred_size / refill_count + 8 * count : 1);
  for (size_t i = 0, offset = 0; keys && i < count; i++) {
    uint32_t key_count = (uint32_t)count_listed_keys(&summaries[i]);
    if (summaries[i].bits) {
      buffers[i] = (list_buffer){summaries[i].bits, key_count, key_count};
    } else {
      buffers[i] = (list_buffer){keys + offset,
                                 (uint32_t)((key_count + refill_count - 1) / refill_count), 0};
      offset += 8 * (size_t)buffers[i].capacity;
    }
  }
  return keys;
}

bool bloom_write_key_lists(bloom_page_writer *writer, const bloom_summary *summaries, size_t count,
                           bloom_summary_loader loader, bloom_error *error) {
  list_cursor *heap = bloom_allocate_zeroed(count * sizeof *heap);
  list_buffer *buffers = bloom_allocate_zeroed(count * sizeof *buffers);
  uint8_t *keys = heap && buffers
                      ? allocate_list_buffers(summaries, count, loader.buffer_size, buffers)
                      : nullptr;
  bool ok = keys || BLOOM_FAIL_NO_MEMORY(error);
  size_t list_count = 0;
  for (size_t i = 0; ok && i < count; i++) {
    if (count_listed_keys(&summaries[i]) > 0) {
      heap[list_count] = (list_cursor){.summary = (uint32_t)i};
      ok = advance_list_cursor(&heap[list_count++], &summaries[i], &buffers[i], loader, error);
    }
  }
  for (size_t i = list_count / 2; i-- > 0;) {
    sift_down(heap, list_count, i);
  }
  while (ok && list_count > 0) {
    const bloom_summary *summary = &summaries[heap->summary];
    uint8_t record[RECORD_SIZE] = {[8] = (uint8_t)heap->summary, (uint8_t)(heap->summary >> 8)};
    bloom_store_u64(record, heap->key);
    ok = bloom_write_bytes(writer, record, sizeof record, error);
    if (heap->next_index < count_listed_keys(summary)) {
      ok = ok && advance_list_cursor(heap, summary, &buffers[heap->summary], loader, error);
    } else {
      *heap = heap[--list_count];
    }
    sift_down(heap, list_count, 0);
  }
  sqlite3_free(keys);
  sqlite3_free(buffers);
  sqlite3_free(heap);
  return ok;
}

static bool read_record(bloom_page_reader *reader, bloom_key_lists lists, uint64_t record_index,
                        uint64_t *key, size_t *index, bloom_error *error) {
  uint8_t record[RECORD_SIZE];
  if (!bloom_read_bytes(reader, lists.extent, lists.offset + RECORD_SIZE * record_index, record,
                        sizeof record, error)) {
    return false;
  }
  *key = bloom_load_u64(record);
  *index = record[8] | (size_t)record[9] << 8;
  return *index < lists.summary_count || BLOOM_FAIL_CORRUPT(error, "a key belongs to no summary");
}

bool bloom_load_key_lists(bloom_page_reader *reader, bloom_key_lists lists,
                          const bloom_summary *summaries, bloom_error *error) {
  uint32_t *filled_counts = bloom_allocate_zeroed(lists.summary_count * sizeof *filled_counts);
  bool ok = filled_counts || BLOOM_FAIL_NO_MEMORY(error);
  for (uint64_t record_index = 0; ok && record_index < count_records(lists); record_index++) {
    uint64_t key = 0;
    size_t index = 0;
    ok = read_record(reader, lists, record_index, &key, &index, error) &&
         (filled_counts[index] < count_listed_keys(&summaries[index]) ||
          BLOOM_FAIL_CORRUPT(error, "a key list is too long"));
    if (ok) {
      bloom_store_u64(summaries[index].bits + 8 * (size_t)filled_counts[index]++, key);
    }
  }
  sqlite3_free(filled_counts);
  return ok;
}

/* Sets *first to the first record whose key is at least `key`. Keys are hashes, so interpolation
 * reads two or three pages where bisection reads a dozen. Repeated keys defeat it, so it is tried a
 * few times only. */
static bool find_first_record(bloom_page_reader *reader, bloom_key_lists lists, uint64_t key,
                              uint64_t *first, bloom_error *error) {
  uint64_t end = count_records(lists);
  uint64_t low_key = 0;
  uint64_t high_key = UINT64_MAX;
  *first = 0;
  for (int step = 0; *first < end; step++) {
    double fraction = step < 8 ? (double)(key - low_key) / ((double)(high_key - low_key) + 1) : 0.5;
    uint64_t middle = *first + (uint64_t)(fraction * (double)(end - *first));
    middle = middle < end ? middle : end - 1;
    uint64_t record_key = 0;
    size_t index = 0;
    if (!read_record(reader, lists, middle, &record_key, &index, error)) {
      return false;
    }
    if (record_key < key) {
      *first = middle + 1;
      low_key = record_key;
    } else {
      end = middle;
      high_key = record_key;
    }
  }
  return true;
}

bool bloom_probe_key_lists(bloom_page_reader *reader, bloom_key_lists lists, uint64_t key,
                           const bloom_summary_bitmap *candidates, bloom_summary_bitmap *matches,
                           bloom_error *error) {
  uint64_t first = 0;
  uint64_t record_key = 0;
  size_t index = 0;
  if (!find_first_record(reader, lists, key, &first, error)) {
    return false;
  }
  for (; first < count_records(lists); first++) {
    if (!read_record(reader, lists, first, &record_key, &index, error)) {
      return false;
    }
    if (record_key != key) {
      break;
    }
    matches->bits[index / 8] |= (uint8_t)(candidates->bits[index / 8] & 1 << index % 8);
  }
  return true;
}
