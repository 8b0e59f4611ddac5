#include "join_index.h"

#include "../../vtab/running_statements.h"

static constexpr uint64_t ROW_INDEX_MASK = (UINT64_C(1) << 28) - 1;
static constexpr uint64_t MIN_BUILD_THRESHOLD = 2000;

static_assert(7 * (uint64_t)BLOOM_MAX_KEYS / 4 <= ROW_INDEX_MASK);

static uint64_t combine_join_keys(uint64_t combined, uint64_t key) {
  return (combined << 23 | combined >> 41) ^ key;
}

/* Returns a bit for each constraint that can be part of the key. */
static unsigned find_key_constraints(const bloom_lookup *lookup) {
  unsigned constraints = 0;
  for (int i = 0; i < lookup->count; i++) {
    const bloom_bound_constraint *bound = &lookup->bound[i];
    constraints |=
        (unsigned)(bloom_is_keyed_equality(bound) && bound->key.alternate_key == bound->key.key)
        << i;
  }
  return constraints;
}

typedef struct {
  bloom_join_index *index;
  bloom_allocator allocator;
  int column_count;
} join_index_builder;

/* `values` holds the rowid and the key columns. A row with a non-canonical number, which may equal
 * any number, is stored under BLOOM_FALLBACK_KEY. */
[[gnu::flatten]] static void visit_join_row(void *state, sqlite3_context *context,
                                            sqlite3_value **values) {
  join_index_builder *builder = state;
  bloom_join_index *index = builder->index;
  bloom_error error;
  uint64_t combined = 0;
  bool is_canonical = true;
  bool ok = true;
  sqlite3_result_int(context, 0);
  for (int i = 1; ok && i <= builder->column_count; i++) {
    bloom_index_key key;
    if (sqlite3_value_type(values[i]) == SQLITE_NULL) {
      return;
    }
    ok = bloom_read_index_key(values[i], &key, &error);
    is_canonical &= key.kind != BLOOM_KEY_NON_CANONICAL;
    index->fallback_columns |= (unsigned)(key.kind == BLOOM_KEY_NON_CANONICAL) << (i - 1);
    combined = combine_join_keys(combined, key.key);
  }
  uint64_t entry =
      ((is_canonical ? combined : BLOOM_FALLBACK_KEY) & ~ROW_INDEX_MASK) | index->row_count;
  if (ok &&
      bloom_reserve_array(&index->rowids, &index->capacity, index->row_count + 1,
                          sizeof(int64_t)) &&
      bloom_key_set_add(&index->entries, &builder->allocator, &entry, 1) == BLOOM_OK) {
    index->rowids[index->row_count++] = sqlite3_value_int64(values[0]);
  } else {
    sqlite3_result_error_nomem(context);
  }
}

static bool is_constant_term(const bloom_lookup *lookup, int i) {
  return lookup->bound[i].constraint.is_literal && lookup->forms[i] == BLOOM_PUSH_AS_GIVEN;
}

static bool build_join_index(bloom_join_index *index, const bloom_lookup *lookup,
                             unsigned constraints, bloom_error *error) {
  sqlite3 *db = lookup->context->source->shadow->db;
  const bloom_source_table *table = &lookup->context->source->table;
  join_index_builder builder = {index, bloom_get_allocator(db), __builtin_popcount(constraints)};
  sqlite3_str *sql = sqlite3_str_new(nullptr);
  sqlite3_str_appendf(sql, "SELECT 1 FROM %s s NOT INDEXED WHERE ", table->qualified_name);
  for (int i = 0; i < lookup->count; i++) {
    if (is_constant_term(lookup, i)) {
      bloom_append_term(sql, table, lookup->bound[i].constraint, lookup->forms[i], 2 + i);
      sqlite3_str_appendall(sql, " AND ");
    }
  }
  sqlite3_str_appendf(sql, "_bloom_visit(?1, s.%s", table->rowid_name);
  for (unsigned rest = constraints; rest; rest &= rest - 1) {
    sqlite3_str_appendf(sql, ", s.\"%w\"",
                        table->columns[lookup->bound[__builtin_ctz(rest)].constraint.column].name);
  }
  /* The call is NULL only if an authorizer has replaced it. */
  sqlite3_str_appendf(sql, ") IS NULL ORDER BY s.%s", table->rowid_name);
  sqlite3_stmt *scan = nullptr;
  bloom_visitor visitor = {visit_join_row, &builder};
  int64_t is_incomplete = false;
  bool ok = bloom_sql_prepare_built(db, &scan, sql, error);
  for (int i = 0; ok && i < lookup->count; i++) {
    ok = !is_constant_term(lookup, i) ||
         bloom_sql_check(db, sqlite3_bind_value(scan, 2 + i, lookup->bound[i].value), error);
  }
  if (ok) {
    bloom_bind_visitor(scan, 1, &visitor);
    ok = bloom_sql_run(scan, &is_incomplete, error) &&
         (bloom_key_set_sort_unique(&index->entries, &builder.allocator) == BLOOM_OK ||
          BLOOM_FAIL_NO_MEMORY(error));
  }
  sqlite3_finalize(scan);
  index->table_row_count =
      index->row_count > index->table_row_count ? index->row_count : index->table_row_count;
  index->constraints = ok && !is_incomplete ? constraints : 0;
  return ok;
}

/* A cursor lasts through the runs of a correlated subquery, and so sees writes. Those of triggers
 * and of other statements move the connection's change count, but the running statement's own do
 * not. So a statement that writes the source table between its lookups gets no join index. */
static bool build_if_safe(bloom_join_index *index, const bloom_lookup *lookup, unsigned constraints,
                          bloom_error *error) {
  const bloom_source *source = lookup->context->source;
  bloom_running_statements statements;
  if (!bloom_inspect_running_statements(source->shadow, source->definition->table_name, &statements,
                                        error)) {
    return false;
  }
  const bloom_sql_features *features = &statements.features;
  index->build_threshold = UINT64_MAX;
  if (statements.is_writing && statements.names_source_table &&
      (features->has_assignment_subquery ||
       (source->validation.invalid_reason && features->has_subquery))) {
    return true;
  }
  index->expires_on_write = features->has_subquery;
  index->change_count = sqlite3_total_changes(source->shadow->db);
  return build_join_index(index, lookup, constraints, error);
}

static bool estimate_build_threshold(bloom_join_index *index, const bloom_query_context *context,
                                     bloom_error *error) {
  bloom_manifest manifest;
  const char *invalid_reason = nullptr;
  bool ok = bloom_load_index_state(context->source, &manifest, &invalid_reason, error);
  uint64_t row_count =
      bloom_manifest_count_summaries(&manifest) * (uint64_t)context->kinds->max_rows_per_block;
  double span = (double)manifest.watermark - (double)bloom_manifest_get_rowids(&manifest).first;
  row_count = span > 0 && span < (double)row_count ? (uint64_t)span : row_count;
  index->table_row_count = row_count;
  index->build_threshold =
      row_count < BLOOM_MAX_KEYS / 2 ? MIN_BUILD_THRESHOLD + row_count / 4 * 3 : UINT64_MAX;
  bloom_manifest_free(&manifest);
  return ok;
}

bool bloom_join_index_prepare(bloom_join_index *index, const bloom_lookup *lookup, bool *is_usable,
                              bloom_error *error) {
  *is_usable = false;
  if (index->expires_on_write &&
      index->change_count != sqlite3_total_changes(lookup->context->source->shadow->db)) {
    bloom_join_index_free(index);
  }
  if (index->accumulated_cost < MIN_BUILD_THRESHOLD) {
    return true;
  }
  unsigned constraints = find_key_constraints(lookup);
  bool is_btree_sufficient = true;
  for (unsigned rest = constraints; rest; rest &= rest - 1) {
    int i = __builtin_ctz(rest);
    is_btree_sufficient &=
        lookup->bound[i].constraint.uses_btree && lookup->forms[i] == BLOOM_PUSH_AS_GIVEN;
  }
  if (!is_btree_sufficient &&
      ((index->build_threshold == 0 && !estimate_build_threshold(index, lookup->context, error)) ||
       (index->accumulated_cost > index->build_threshold &&
        !build_if_safe(index, lookup, constraints, error)))) {
    return false;
  }
  *is_usable = index->constraints != 0 && (index->constraints & ~constraints) == 0;
  return true;
}

/* Returns the index of the first entry that is not less than `entry`. Keys are uniform, so the
 * search gallops from where the entry's value suggests. */
static size_t find_first_entry(const bloom_key_set *entries, uint64_t entry) {
  size_t low = (size_t)bloom_scale_to_range(entry, entries->count);
  size_t high = low;
  for (size_t step = 64; low > 0 && entries->keys[low - 1] >= entry; step *= 4) {
    high = low - 1;
    low = low > step ? low - step : 0;
  }
  for (size_t step = 64; high < entries->count && entries->keys[high] < entry; step *= 4) {
    low = high + 1;
    high = high + step < entries->count ? high + step : entries->count;
  }
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    *(entries->keys[middle] < entry ? &low : &high) = middle + (entries->keys[middle] < entry);
  }
  return low;
}

/* A key that is in many rows gives the whole table, which is faster to scan. */
static bool add_matching_rows(const bloom_join_index *index, uint64_t key,
                              bloom_candidates *candidates, bloom_error *error) {
  const bloom_key_set *entries = &index->entries;
  key &= ~ROW_INDEX_MASK;
  size_t first = find_first_entry(entries, key);
  size_t limit = first + 64 + (size_t)(index->table_row_count / BLOOM_SEEK_COST);
  if (limit < entries->count && (entries->keys[limit] & ~ROW_INDEX_MASK) == key) {
    candidates->read_cost += candidates->scan_cost;
    return bloom_range_set_add(&candidates->ranges, BLOOM_ALL_ROWIDS, error);
  }
  bool ok = true;
  for (size_t i = first; ok && i < entries->count && (entries->keys[i] & ~ROW_INDEX_MASK) == key;
       i++) {
    int64_t rowid = index->rowids[entries->keys[i] & ROW_INDEX_MASK];
    candidates->read_cost += BLOOM_SEEK_COST;
    ok = bloom_range_set_add(&candidates->ranges, (bloom_rowid_range){rowid, rowid}, error);
  }
  return ok;
}

bool bloom_join_index_search(const bloom_join_index *index, const bloom_lookup *lookup,
                             bloom_candidates *candidates, bloom_error *error) {
  uint64_t combined = 0;
  bool has_number = false;
  for (unsigned rest = index->constraints, column = 0; rest; rest &= rest - 1, column++) {
    bloom_index_key key = lookup->bound[__builtin_ctz(rest)].key;
    combined = combine_join_keys(combined, key.key);
    has_number |= key.kind == BLOOM_KEY_NUMERIC && index->fallback_columns >> column & 1;
  }
  candidates->ranges.count = candidates->recheck_ranges.count = 0;
  candidates->read_cost = 0;
  candidates->scan_cost = index->table_row_count;
  bool ok = bloom_range_set_add(&candidates->recheck_ranges, BLOOM_ALL_ROWIDS, error) &&
            add_matching_rows(index, combined, candidates, error);
  size_t sorted_count = candidates->ranges.count;
  ok = ok && (!has_number || add_matching_rows(index, BLOOM_FALLBACK_KEY, candidates, error));
  if (candidates->ranges.count > sorted_count) {
    bloom_range_set_normalize(&candidates->ranges);
  }
  bloom_range_set_clip(&candidates->ranges, lookup->rowids);
  candidates->search_cost = candidates->ranges.count / 8;
  return ok;
}

void bloom_join_index_free(bloom_join_index *index) {
  sqlite3_free(index->entries.keys);
  sqlite3_free(index->rowids);
  *index = (bloom_join_index){};
}
