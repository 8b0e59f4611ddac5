"""A reader written from docs/index-format.md alone, which shares no code with the extension."""

import itertools
import re
import struct
from fractions import Fraction

from reader import NUMERIC_TEXT, UINT64_MODULUS, compute_bit_positions, compute_key, unpack_uint64s
from xxhash import xxh3_64_intdigest as xxh3

GOLDEN_RATIO = 0x9E3779B97F4A7C15
FALLBACK_KEY = 0xA54FF53A5F1D36F1
INVALID_TEXT_KEY = 0x510E527FADE682D1


def to_signed(word):
    return word - UINT64_MODULUS * (word >= UINT64_MODULUS // 2)


def compute_non_canonical_key(real):
    if not 9.224e18 < abs(real) < 1e280:
        return FALLBACK_KEY
    return UINT64_MODULUS - 1 - compute_key(unpack_uint64s(struct.pack("<d", real))[0] >> 12)


def compute_value_key(value):
    if isinstance(value, float) and not -(2**63) <= value < 2**63:
        return compute_non_canonical_key(value)
    if not isinstance(value, str):
        return compute_key(value)
    text = value.encode().split(b"\0")[0]
    if numeric_match := NUMERIC_TEXT.fullmatch(text):
        digits = re.sub(rb"[eE].*|\D", b"", numeric_match[1]).lstrip(b"0")
        magnitude = abs(float(numeric_match[1]))
        is_integer = (
            not any(numeric_match.groups()[1:]) and -(2**63) <= int(numeric_match[1]) < 2**63
        )
        is_short = len(digits) <= 15 and (1e-280 <= magnitude < 1e15 or not digits)
        return (
            compute_key(text.decode())
            if is_integer or is_short
            else compute_non_canonical_key(float(numeric_match[1]))
        )
    text, key = text.rstrip(b" ").lower(), 0
    for offset in range(0, len(text), 256):
        key = (key * GOLDEN_RATIO + xxh3(text[offset : offset + 256])) % UINT64_MODULUS
    return key


def mix_word(word):
    word = word * GOLDEN_RATIO % UINT64_MODULUS
    return word ^ word >> 32


def convert_to_bytes(value):
    return value if isinstance(value, bytes) else str(value).encode()


def compute_token_keys(value):
    if isinstance(value, float):
        return [FALLBACK_KEY]
    keys = []
    for word in re.findall(rb"[a-z0-9]+", convert_to_bytes(value).lower()):
        key = 0
        for part in unpack_uint64s(word + bytes(-len(word) % 8)):
            key = mix_word(mix_word(key ^ part))
        keys.append(key)
    return keys


def compute_substring_keys(value):
    """Returns the n-gram keys and the other keys of `value` in a UTF-8 database."""
    text = b"" if value is None else convert_to_bytes(value).lower()
    if isinstance(value, float) or len(text) > 2**20:
        return set(), {FALLBACK_KEY}
    ngrams = {text[offset : offset + 4] for offset in range(len(text) - 3)}
    is_valid = text.decode(errors="ignore").encode() == text
    return (
        {mix_word(mix_word(int.from_bytes(ngram, "little"))) for ngram in ngrams},
        set() if is_valid else {INVALID_TEXT_KEY},
    )


def compute_repeat_count(fpr):
    """Returns r for a key that is not an n-gram, in an index with a SUBSTRINGS column."""
    return next(count for count in itertools.count(1) if 0.1**count <= 1.001 * fpr)


def salt_key_with_column(key, column):
    return key ^ column * GOLDEN_RATIO % UINT64_MODULUS


class Segment:
    def __init__(self, fields, tombstones, rows):
        first_page_id, size, seed, summary_count = fields[:4]
        self.slice_count, self.slice_size, self.uniform_params = fields[6:9]
        self.is_oversized, self.is_patch = fields[11] == 1, fields[11] == 2
        data = b""
        for page_id in range(first_page_id, first_page_id + -(-size // 4048)):
            assert unpack_uint64s(rows[page_id][-8:]) == [
                (xxh3(rows[page_id][:-8]) + seed + page_id) % UINT64_MODULUS
            ]
            data += rows[page_id][:-8]
        self.rowid_ranges = [
            tuple(map(to_signed, unpack_uint64s(data[24 * i : 24 * i + 16])))
            for i in range(summary_count)
        ]
        self.live_summaries = [i for i in range(summary_count) if not tombstones >> i & 1]
        self.slices_offset = summary_count * (24 if self.uniform_params else 32)
        self.layer_params = (
            [self.uniform_params] * summary_count
            if self.uniform_params
            else unpack_uint64s(data[24 * summary_count : self.slices_offset])
        )
        self.data = data
        self.stored_size = size + 8 * -(-size // 4048)
        self.listed_keys = set(
            struct.iter_unpack(
                "<QH", data[self.slices_offset + self.slice_count * self.slice_size :]
            )
        )

    def contains_key(self, summary_index, key, repeat_count=1):
        bit_count, hash_count = divmod(self.layer_params[summary_index], 256)
        if hash_count == 0:
            return (key, summary_index) in self.listed_keys
        widths = (
            -(-(params >> 8) // self.slice_count) + 1
            for params in self.layer_params[:summary_index]
            if params & 255
        )
        offset = summary_index if self.uniform_params else sum(widths)
        for slice_index, position in zip(
            compute_bit_positions(key, self.slice_count, hash_count * repeat_count),
            compute_bit_positions(key, bit_count, hash_count * repeat_count),
        ):
            bit = offset + position - int(Fraction(slice_index * bit_count, self.slice_count))
            slice_offset = self.slices_offset + slice_index * self.slice_size
            if not self.data[slice_offset + bit // 8] >> bit % 8 & 1:
                return False
        return True


class Index:
    """Parses an index from `rows`, which maps each shadow table id to its bytes."""

    def __init__(self, rows):
        layout, checksum, watermark, self.fallback_key_columns, *_ = unpack_uint64s(rows[0][:56])
        assert layout in (1, 2) and checksum == xxh3(rows[0][16:])
        self.layout, self.watermark, self.segments = layout, to_signed(watermark), []
        rest = rows[0][56 if layout == 1 else 72 :]
        while rest:
            fields = unpack_uint64s(rest[:96])
            end = 96 + (-(-fields[3] // 8) if fields[9] != fields[10] else 0)
            self.segments.append(Segment(fields, int.from_bytes(rest[96:end], "little"), rows))
            rest = rest[end:]

    def contains_key(self, rowid, key, repeat_count=1):
        return any(
            segment.rowid_ranges[summary_index][0]
            <= rowid
            <= segment.rowid_ranges[summary_index][1]
            and segment.contains_key(summary_index, key, repeat_count)
            for segment in self.segments
            for summary_index in segment.live_summaries
        )
