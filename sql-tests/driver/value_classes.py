"""Equivalence classes: values that compare equal under some affinity or collation.

A test stores one value of a class and looks up another. Classes have ids, so that each can be
limited to a few rows: a value that is in every block would be found even with an incorrect key.
"""

import functools
import math

INFINITY = math.inf
INT64_MIN, INT64_MAX = -(2**63), 2**63 - 1


def generate_integers(n):
    texts = [f"{n}", f"00{n}", f" {n} ", f"{n}.0", f"+{n}", f"{n}0e-1", f"{n}E0", f"\t{n}.\n"]
    return [n, n, float(n), *texts, f"{n}\0", f"{n}\0x", f"{n}x", f"{n}-", str(n).encode()]


def generate_negatives(n):
    return [-n, float(-n), f"-{n}", f"-0{n}.00", f" -{n}", f"{n}"]


def generate_fractions(n):
    real = float(f"{n}.407561")
    return [real, math.nextafter(real, 0), f"{real}", f"{real}0 ", f"{n}407561e-6"]


def generate_ascii_texts(n):
    text = f"Key{n}z"
    cases = [text, text, text.lower(), text.upper(), f"{text} ", f"{text.lower()}  "]
    return cases + [f" {text}", f"Key-{n}z", f"{text}\0a", f"{text}\0b", text.encode()]


def generate_unicode_texts(n):
    text = f"\ufeffÉa{n}\U0001f600"
    return [text, text[1:], text.upper(), text.lower(), f"{text} "]


def generate_long_texts(n):
    text = "Ab" * (124 + n % 6) + str(n)
    return [text, text.lower(), text + " " * 9]


def generate_large_integers(n):
    value = 9_007_199_254_740_993 + n * 1_000_003 * 10 ** (n % 7)
    return [value, value + 1, float(value), int(float(value)), f"{value}", f"0{value} "]


def generate_overflowing_integers(n):
    value = (10**13 + n * 7919) * 10 ** (6 + n % 3) + n
    real = float(value)
    return [f"{value}", f"{value + 1}", f"{value}.0", real, repr(real), f"{real:.15g}"]


def generate_bucket_boundaries(n):
    """The key of a very large number keeps 40 mantissa bits. These values straddle a boundary."""
    value = (2**40 + n) << 30
    return [f"{value + d}" for d in (0, -1, -(2**17), 2**17)] + [
        float(value),
        value - 2.0**18,
    ]


def generate_long_fractions(n):
    real = n + 1 / 3 + 1e-9 / 7
    return [real, math.nextafter(real, 0), f"{real:.17g}", f"{real:.15g}", f"{real:.22f}"]


def generate_large_reals(n):
    value = 1_700_000_000_000_000 + n * 10 ** (n % 4)
    return [value, float(value), f"{value}.0", f"{value}e0", f"{float(value):.14e}"]


COMMON_GENERATORS = [
    generate_integers,
    generate_ascii_texts,
    generate_integers,
    generate_ascii_texts,
    generate_negatives,
    generate_fractions,
    generate_unicode_texts,
    generate_long_texts,
]
COMMON_GENERATORS += [
    generate_large_integers,
    generate_overflowing_integers,
    generate_bucket_boundaries,
]

# The classes with negative ids. Some values have no canonical key, and every numeric lookup reads a
# block that contains one, so they must be rare.
SPECIAL_CLASSES = [
    [0, 0.0, -0.0, "0", "-0", "-0.0", ".0", "0e999", "1e-999"],
    ["", " ", "  ", "\0", "\0a", "-", b"", b"\0"],
    [INFINITY, "Inf", "inf", "1e999", "9.0e+999", "9" * 400],
    [-INFINITY, "-Inf", "-1e999", "-9.0e+999"],
    [
        INT64_MAX,
        2.0**63,
        f"{INT64_MAX}",
        f"{INT64_MAX + 1}",
        f"{INT64_MAX}.0",
        "9.22337203685478e+18",
    ],
    [INT64_MIN, -(2.0**63), f"{INT64_MIN}", f"{INT64_MIN - 1}", f"{INT64_MIN}.0"],
    [7, 7.0, "7", "007", " 7 ", "7.", "0x7", "7e", b"7"],
    [100, "1e2", "1E2", "100.0", ".1e3", "1_00"],
    [0.3, 0.1 + 0.2, "0.3", ".30", "0.30000000000000004", "0.29999999999999999"],
    [5e-324, "5e-324", "4.94065645841247e-324", 1e-300, "1e-300", "1.0e-300"],
    [1.7976931348623157e308, "1.7976931348623157e308", "1.79769313486232e+308", 1e280, "1e280"],
    [10**15, 1e15, "1e15", "1.0e+15", "1000000000000000.0", 999999999999999.9],
    [None],
    ["\u0100", "\u0100 ", "\u0101", "\u4e00", "\u0130"],  # before the digits in UTF-16le
]
RARE_CLASS_COUNT = 3 * len(SPECIAL_CLASSES)


@functools.cache
def get_class_values(class_id):
    """Returns the values of a class. `class_id` must be at least -RARE_CLASS_COUNT."""
    if class_id >= 0:
        return COMMON_GENERATORS[class_id % len(COMMON_GENERATORS)](class_id)
    if -class_id <= len(SPECIAL_CLASSES):
        return SPECIAL_CLASSES[-class_id - 1]
    return (generate_long_fractions, generate_large_reals)[class_id % 2](-class_id)
