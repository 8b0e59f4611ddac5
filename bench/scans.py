"""Building and probing a whole table: by type of key, and by size and kind of filter."""

from data import FAMILIES, MILLION, KeyDatabase, build_key_source_sql, open_keys
from harness import Bench, create_jobs_with_baseline, create_query_job, query_scalar

# The table to probe, and the no-op function that returns the same results.
PROBES = [("hits", "members", "always"), ("misses", "others", "never")]


def build_probe_sql(function: str, table: str = "others", source: str = "?1") -> str:
    return f"SELECT count(*) FROM {table} WHERE {function}({source}, v)"


def measure_fixed_filter(
    bench: Bench, label: str, keys: KeyDatabase, count: int, fpr: float
) -> None:
    """All filters have the same size in bytes, except libbloom's, which is within 0.2%."""
    db, source = keys.db, build_key_source_sql(keys, count)
    bits, hashes = db.execute(
        "SELECT bloom_bits(?1, ?2), bloom_hashes(?2)", (count, fpr)
    ).fetchone()
    times = max(1, 200_000 // count)
    with_libbloom = bits < 2**31
    build_sql = f"SELECT {{}}(v, {bits}, {hashes}) FROM {source}"
    peer_build_sql = f"SELECT bloomfilter(v, {bits // 8}) FROM {source}"
    jobs = create_jobs_with_baseline(db, build_sql, "bloom_build", "skip", times=times)
    if with_libbloom:
        libbloom = f"SELECT libbloom_build(v, {count}, {fpr}) FROM {source}"
        jobs["libbloom"] = create_query_job(db, libbloom, times=times)
    # The peer has a fixed k, so it cannot reach a low FPR at this size.
    peer = keys.peer if fpr == 0.01 else None
    if peer:
        jobs["peer"] = create_query_job(peer, peer_build_sql, times=times)
    bench.compare_jobs(f"{label}: build", count * times, jobs, rounds=5 if count <= MILLION else 2)

    # A driver copies a bound BLOB for each statement, which the no-op baseline also measures.
    blob = query_scalar(db, build_sql.format("bloom_build"))
    peer_blob = query_scalar(peer, peer_build_sql) if peer else None
    for name, table, noop_function in PROBES:
        jobs = create_jobs_with_baseline(
            db, build_probe_sql("{}", table), "bloom_contains", noop_function, blob, times=times
        )
        jobs["bare"] = create_query_job(
            db, build_probe_sql("bare_contains", table), blob, times=times
        )
        if with_libbloom:
            jobs["libbloom"] = create_query_job(
                db, build_probe_sql("libbloom_contains", table), blob, times=times
            )
        if peer:
            sql = f"SELECT count(*) FROM {table} WHERE bloom_contains(v, ?1)"
            jobs["peer"] = create_query_job(peer, sql, peer_blob, times=times)
        bench.compare_jobs(f"{label}: {name}", keys.count * times, jobs)


def measure_key_types(bench: Bench) -> None:
    bench.print_heading("Fixed filter at 1%, by key: ns a row")
    for family in FAMILIES:
        keys = open_keys(bench, family)
        measure_fixed_filter(bench, family, keys, keys.count, 0.01)


def measure_filter_sizes(bench: Bench) -> None:
    bench.print_heading("Fixed filter of integers, by size: ns a row")
    sizes = [1000, 100_000, 10 * MILLION] + [100 * MILLION] * bench.include_largest
    for count, fpr in [(n, 0.01) for n in sizes] + [(n, 1e-6) for n in (1000, MILLION)]:
        keys = open_keys(bench, "integers", min(count, MILLION))
        measure_fixed_filter(bench, f"{count:,} at {fpr:g}", keys, count, fpr)


def measure_probes(bench: Bench, label: str, keys: KeyDatabase, blob: bytes) -> None:
    for name, table, noop_function in PROBES:
        jobs = create_jobs_with_baseline(
            keys.db, build_probe_sql("{}", table), "bloom_contains", noop_function, blob
        )
        bench.compare_jobs(f"{label}: {name}", keys.count, jobs)


def measure_filter_kinds(bench: Bench) -> None:
    bench.print_heading("Other kinds of filter: ns a row")
    cases = [
        ("scalable, integers", "integers", MILLION, "bloom_build", "v"),
        ("scalable, URLs", "URLs", MILLION, "bloom_build", "v"),
        ("scalable at 1e-6, integers", "integers", MILLION, "bloom_build", "v, 1e-6"),
        ("scalable, 10 million integers", "integers", 10 * MILLION, "bloom_build", "v"),
        ("key list, integers", "integers", MILLION, "bloom_keys", "v"),
    ]
    if bench.include_largest:
        cases.append(
            ("scalable, 100 million integers", "integers", 100 * MILLION, "bloom_build", "v")
        )
    for label, family, count, function, arguments in cases:
        keys = open_keys(bench, family)
        build_sql = f"SELECT {{}}({arguments}) FROM {build_key_source_sql(keys, count)}"
        jobs = create_jobs_with_baseline(keys.db, build_sql, function, "skip")
        bench.compare_jobs(f"{label}: build", count, jobs, rounds=5 if count == MILLION else 2)
        measure_probes(bench, label, keys, query_scalar(keys.db, build_sql.format(function)))

    keys = open_keys(bench, "integers")
    jobs = create_jobs_with_baseline(
        keys.db, "SELECT {}(v % 2000) FROM members", "bloom_build", "skip"
    )
    bench.compare_jobs("scalable, 1,000 values repeated: build", keys.count, jobs)
    grown = None
    for first in range(0, MILLION, 1000):
        grown = query_scalar(
            keys.db,
            "SELECT bloom_union(coalesce(?1, bloom_new()), bloom_keys(v)) FROM members"
            " WHERE rowid > ?2 AND rowid <= ?2 + 1000",
            grown,
            first,
        )
    assert grown is not None
    measure_probes(bench, "grown from 1,000 keys to a million", keys, grown)
    measure_layered_miss_bound(bench, keys, grown)


def measure_layered_miss_bound(bench: Bench, keys: KeyDatabase, grown: bytes) -> None:
    """A miss must find a clear bit in every layer, and half the bits are set, so it reads at least
    two bits for each layer on average. This times a bare probe of that many scattered bits."""
    layer_count = query_scalar(
        keys.db, "SELECT json_array_length(bloom_info(?), '$.layers')", grown
    )
    empty = query_scalar(keys.db, "SELECT bloom_new(?, ?)", 8 * len(grown), 2 * layer_count)
    full = empty[: -len(grown)] + b"\xff" * len(grown)
    jobs = create_jobs_with_baseline(
        keys.db, build_probe_sql("{}"), "bare_contains", "always", full
    )
    bench.compare_jobs(f"a bare probe of {2 * layer_count} bits in as many bytes", keys.count, jobs)
