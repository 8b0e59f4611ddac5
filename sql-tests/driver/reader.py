"""A reader written from docs/format.md alone, which shares no code with the extension."""

import math
import re
import struct
from collections import namedtuple
from fractions import Fraction

from xxhash import xxh3_64_intdigest as xxh3

UINT64_MODULUS = 2**64
REGION_SIZE = 2**32
BATCH_REGION = 3
PAGE_SIZE = 4048
WINDOW_SIZE = 512 * PAGE_SIZE
NUMERIC_TEXT = re.compile(rb"[\t-\r ]*([+-]?(?:\d+(\.\d*)?|(\.\d+))([eE][+-]?\d+)?)[\t-\r ]*\0*")


def unpack_uint64s(data):
    return list(struct.unpack(f"<{len(data) // 8}Q", data))


def compute_real_key(real):
    if math.isinf(real):
        return xxh3(b"Inf" if real > 0 else b"-Inf")
    if real.is_integer() and -(2**63) <= real < 2**63:
        return compute_key(int(real))
    mantissa, power = f"{real:.14e}".split("e")
    digits, exponent = int(mantissa.replace(".", "")), int(power) - 14
    rounded = digits * Fraction(10) ** exponent
    if rounded.denominator == 1 and -(2**63) <= rounded < 2**63:
        return compute_key(int(rounded))
    return xxh3(struct.pack("<qq", digits, exponent)) ^ 0xBB67AE8584CAA73B


def compute_key(value):
    if isinstance(value, int):
        return xxh3(struct.pack("<q", value)) ^ 0x6A09E667F3BCC908
    if isinstance(value, float):
        return compute_real_key(value)
    if isinstance(value, bytes):
        return xxh3(value) ^ 0x3C6EF372FE94F82B
    if numeric_match := NUMERIC_TEXT.fullmatch(value.encode()):
        if not any(numeric_match.groups()[1:]):
            if -(2**63) <= int(numeric_match[1]) < 2**63:
                return compute_key(int(numeric_match[1]))
        elif math.isfinite(float(numeric_match[1])):
            return compute_real_key(float(numeric_match[1]))
    return xxh3(value.encode())


def compute_bit_positions(key, bit_count, hash_count):
    return [
        key * 0xF1357AEA2E62A9C5**i % UINT64_MODULUS * bit_count // UINT64_MODULUS
        for i in range(hash_count)
    ]


def layers_contain_key(layers, key):
    """Each of `layers` is a tuple (bit_count, hash_count, body)."""
    return any(
        all(
            body[position // 8] >> position % 8 & 1
            for position in compute_bit_positions(key, bit_count, hash_count)
        )
        for bit_count, hash_count, body in layers
    )


def set_key_bits(layer, keys):
    bit_count, hash_count, body = layer
    for key in keys:
        for position in compute_bit_positions(key, bit_count, hash_count):
            body[position // 8] |= 1 << position % 8


class Filter:
    def __init__(self, blob):
        magic, version, kind, layers, zero = struct.unpack_from("<4s4B", blob)
        assert (magic, version, zero) == (b"\x89BLM", 1, 0)
        body_offset = 32 + 8 * layers * (kind == 2)
        first_word, self.header_checksum, checksum, *header_fields = unpack_uint64s(
            blob[:body_offset]
        )
        header_checksum = 0
        for word in [first_word, checksum, *header_fields]:
            header_checksum = (header_checksum ^ word) * 0x9E3779B97F4A7C15 % UINT64_MODULUS
            header_checksum = (header_checksum << 32 | header_checksum >> 32) % UINT64_MODULUS
        assert (self.header_checksum, checksum) == (header_checksum, xxh3(blob[body_offset:]))
        self.keys = unpack_uint64s(blob[body_offset:]) if kind == 3 else []
        self.layers = []
        for layer_params in header_fields[len(header_fields) - layers :]:
            size = ((layer_params >> 8) + 7) // 8
            body = bytearray(blob[body_offset : body_offset + size])
            self.layers.append((layer_params >> 8, layer_params & 255, body))
            body_offset += size
        assert body_offset + 8 * len(self.keys) == len(blob)

    def __contains__(self, value):
        key = compute_key(value)
        return key in self.keys or layers_contain_key(self.layers, key)


def count_set_bits(data):
    return int.from_bytes(data, "little").bit_count()


def read_page(rows, region, index, seed):
    row_id = region * REGION_SIZE + index
    data, (checksum,) = rows[row_id][:-8], unpack_uint64s(rows[row_id][-8:])
    assert checksum == (xxh3(data) + seed + row_id) % UINT64_MODULUS
    return data


class KeyTree:
    """`keys` lists the keys of all nodes, each verified to be on its path."""

    def __init__(self, rows, words):
        shape, key_count, *reference = words
        self.depth, self.fanout, self.region = shape >> 16, shape >> 8 & 255, shape & 255
        self.keys = []
        if key_count == 0:
            assert not any(words)
            return
        assert 2 <= self.fanout <= 16 and self.depth <= 5 and self.region in (1, 2)
        self.read_node(rows, 0, 0, *reference)
        assert len(self.keys) == key_count

    def compute_node_index(self, key, level):
        index = 0
        for _ in range(level):
            child, key = divmod(key * self.fanout, UINT64_MODULUS)
            index = index * self.fanout + 1 + child
        return index

    def compute_leaf_index(self, key):
        """Returns the leaf on the path of `key`, where the first leaf is 0."""
        return self.compute_node_index(key, self.depth) - self.compute_node_index(0, self.depth)

    def read_node(self, rows, index, level, checksum, key_count):
        if checksum == 0:
            assert key_count == 0
            return
        row = rows[self.region * REGION_SIZE + index]
        child_count = self.fanout if level < self.depth else 0
        words, keys_end = unpack_uint64s(row), 2 * child_count + key_count
        assert xxh3(row) | 1 == checksum
        assert len(row) == max(4056, 8 * keys_end) and not any(words[keys_end:])
        keys = words[2 * child_count : keys_end]
        assert all(self.compute_node_index(key, level) == index for key in keys)
        self.keys += keys
        for child in range(child_count):
            reference = words[2 * child : 2 * child + 2]
            self.read_node(rows, index * self.fanout + 1 + child, level + 1, *reference)


Generation = namedtuple("Generation", "target_fpr layers")


class Table:
    """A bloom table in layout 3. `rows` maps each shadow table id to its bytes."""

    def __init__(self, rows):
        words = unpack_uint64s(rows[0])
        layout, expected_checksum, log_count = words[:3]
        assert layout == 3 and log_count <= 60 and not any(words[3 + log_count : 63])
        self.log = words[3 : 3 + log_count]
        checksum = xxh3(rows[0][8 * 63 :])
        for key in self.log:
            checksum = xxh3(struct.pack("<QQ", checksum, key))
        assert checksum == expected_checksum
        self.active, self.frozen = KeyTree(rows, words[63:67]), KeyTree(rows, words[67:71])
        self.pending_keys = {*self.log, *self.active.keys, *self.frozen.keys}
        assert self.frozen.keys or not any(words[71:76])
        self.batch_count, self.written_batch_count, self.compacted_window_count = words[71:74]
        compacted_bit_count, self.compaction_seed, generation_count = words[74:77]
        self.generations, offset = [], 77
        for i in range(generation_count):
            target_fpr, layer_count = struct.unpack_from("<dQ", rows[0], 8 * offset)
            offset += 2
            layers = []
            for j in range(layer_count):
                window_count = self.compacted_window_count * (i == 0 and j == layer_count - 1)
                layers.append(self.read_layer(rows, window_count, *words[offset : offset + 4]))
                offset += 4
            self.generations.append(Generation(target_fpr, layers))
        assert offset == len(words) and 1 <= generation_count <= 32
        if self.frozen.keys:
            body = self.generations[0].layers[-1][2]
            compacted_size = self.compacted_window_count * WINDOW_SIZE
            assert count_set_bits(body[:compacted_size]) == compacted_bit_count
            self.verify_compaction(rows)

    def read_layer(self, rows, compacted_window_count, params, region, seed, set_bit_count):
        bit_count, hash_count = params >> 8, params & 255
        assert 1 <= bit_count <= 2**43 and hash_count >= 1 and 4 <= region <= 2047
        size, body = (bit_count + 7) // 8, bytearray()
        for index, offset in enumerate(range(0, size, PAGE_SIZE)):
            page_seed = self.compaction_seed if index < 512 * compacted_window_count else seed
            page_size = min(PAGE_SIZE, size - offset)
            body += read_page(rows, region, index, page_seed) if page_seed else bytes(page_size)
            assert len(body) == offset + page_size
        assert compacted_window_count > 0 or count_set_bits(body) == set_bit_count
        return bit_count, hash_count, body

    def read_batch(self, rows, batch, window_count):
        """Returns the bit positions in `batch`, counted from the first bit of the layer."""
        data, size = b"", 8 * (window_count + 1)
        while len(data) < size:
            index = batch * 65536 + len(data) // PAGE_SIZE
            page = read_page(rows, BATCH_REGION, index, self.compaction_seed)
            assert len(page) == PAGE_SIZE
            data += page
            offsets = unpack_uint64s(data[: 8 * (window_count + 1)])
            size = offsets[window_count] if len(offsets) > window_count else size
        assert offsets[0] == 8 * (window_count + 1) and not any(data[size:])
        return [
            8 * WINDOW_SIZE * window + int.from_bytes(data[offset : offset + 3], "little")
            for window in range(window_count)
            for offset in range(offsets[window], offsets[window + 1], 3)
        ]

    def verify_compaction(self, rows):
        """Checks the written batches and the compacted windows against the frozen keys."""
        bit_count, hash_count, body = self.generations[0].layers[-1]
        leaf_count = self.frozen.fanout**self.frozen.depth
        positions_by_leaf = [[] for _ in range(leaf_count)]
        for key in self.frozen.keys:
            positions = compute_bit_positions(key, bit_count, hash_count)
            positions_by_leaf[self.frozen.compute_leaf_index(key)] += positions
        assert self.compacted_window_count == 0 or self.written_batch_count == self.batch_count
        for batch in range(self.written_batch_count):
            first, end = (b * leaf_count // self.batch_count for b in (batch, batch + 1))
            expected = sorted(p for leaf in positions_by_leaf[first:end] for p in leaf)
            assert sorted(self.read_batch(rows, batch, -(-len(body) // WINDOW_SIZE))) == expected
            compacted_end = 8 * WINDOW_SIZE * self.compacted_window_count
            assert all(body[p // 8] >> p % 8 & 1 for p in expected if p < compacted_end)

    def __contains__(self, value):
        key = compute_key(value)
        return key in self.pending_keys or any(
            layers_contain_key(generation.layers, key) for generation in self.generations
        )


def read_shadow_rows(db, name):
    return dict(db.execute(f"SELECT id, bytes FROM {name}_data"))


def read_old_generations(rows):
    """Returns the filters of a bloom table in layout 2, newest first."""
    root, filters = rows[0], []
    for _ in range(unpack_uint64s(root)[67] + 1):
        filters.append(read_old_table(rows, root))
        first_id, chain_hash = unpack_uint64s(root)[2], unpack_uint64s(root)[68]
        root = rows.get(first_id - 1)
        assert len(filters) > unpack_uint64s(rows[0])[67] or unpack_uint64s(root)[1] == chain_hash
    return filters


def read_old_table(rows, root=None):
    """Returns the filter of the generation at `root`, in layout 1 or 2."""
    root = root or rows[0]
    layout, checksum, first_id, chunk_count, batch_count, *log_fields = unpack_uint64s(root)
    expected_chain_hash, pending_count, *keys = log_fields
    assert checksum == xxh3(root[16:]) and (layout, len(keys)) in [(1, 60), (2, 62)]
    result = Filter(b"".join(rows[first_id + i] for i in range(chunk_count)))
    chain_hash, log = result.header_checksum, keys[:pending_count]
    for batch in (rows[first_id + chunk_count + i] for i in range(batch_count)):
        chain_hash = xxh3(struct.pack("<QQ", chain_hash, xxh3(batch)))
        log += unpack_uint64s(batch)
    assert chain_hash == expected_chain_hash
    if log:
        set_key_bits(result.layers[-1], log)
    return result
