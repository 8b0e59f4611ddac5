"""Compares the measured false-positive rate with the predicted rate."""

from data import MILLION, open_keys
from harness import Bench, query_scalar
from scans import build_probe_sql

KEY_COUNT = 100_000
PROBED_FAMILIES = ("integers", "URLs", "numeric text", "UUID BLOBs")
BITS_PER_KEY = (4, 6, 8, 10, 12, 14, 16, 18, 20)


def format_case_name(family: str, bits_per_key: int) -> str:
    return f"{family}, {bits_per_key} bits a key"


def measure_fpr(bench: Bench) -> None:
    bench.print_heading("False positives in a million probes of 100,000 keys")
    for family in PROBED_FAMILIES:
        db = open_keys(bench, family).db
        for bits_per_key in BITS_PER_KEY:
            filter_params = f"{bits_per_key * KEY_COUNT}, {round(bits_per_key * 0.693)}"
            blob = query_scalar(
                db,
                f"SELECT bloom_build(v, {filter_params}) FROM members WHERE rowid <= {KEY_COUNT}",
            )
            figures = {
                "bloom": query_scalar(db, build_probe_sql("bloom_contains"), blob),
                "predicted": MILLION
                * query_scalar(db, f"SELECT bloom_fpr({KEY_COUNT}, {filter_params})"),
            }
            bench.report_case(
                format_case_name(family, bits_per_key), figures, is_shown=bits_per_key in (10, 20)
            )
