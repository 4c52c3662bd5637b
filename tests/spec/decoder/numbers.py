"""spec/numbers.md. A `width` is in bytes."""

import struct
from itertools import accumulate

import pyarrow as pa

from .cursor import Cursor, bits_at, signed

VECTOR = 1024


def decode(data, count, width, below=256):
    cursor = Cursor(data)
    byte = cursor.uint()
    assert byte < below, "an inner page must have a lower first byte"
    values = list(ENCODINGS.values())[byte](cursor, count, width)
    assert cursor.done() and len(values) == count
    return [value % 256**width for value in values]


def sized(cursor, count, width, below=256):
    """A varint size and a page: an inner page here, and "numbers" on the other pages."""
    return decode(cursor.sized(), count, width, below)


def packed_bits(cursor, count, bits, lane_bits):
    values = []
    word, lanes = lane_bits // 8, VECTOR // lane_bits
    for _ in range(count // VECTOR):
        rows = [cursor.take(128) for _ in range(bits)]
        streams = [b"".join(row[at : at + word] for row in rows) for at in range(0, 128, word)]
        values += [bits_at(streams[i % lanes], i // lanes * bits, bits) for i in range(VECTOR)]
    rest = cursor.take((count % VECTOR * bits + 7) // 8)
    return values + [bits_at(rest, i * bits, bits) for i in range(count % VECTOR)]


def places(cursor, count):
    is_bitmap = cursor.uint()
    assert is_bitmap in (0, 1)
    if is_bitmap:
        bitmap = cursor.take((count + 7) // 8)
        return [i for i in range(count) if bits_at(bitmap, i, 1)]
    groups = cursor.take((count + 255) // 256)
    return [256 * group + at for group, size in enumerate(groups) for at in cursor.take(size)]


def huffman(cursor, count):
    symbols = range(cursor.uint() + 1)
    halves = cursor.take((len(symbols) + 1) // 2)
    codes, code, last_length = {}, -1, 0
    for length, symbol in sorted((bits_at(halves, 4 * i, 4), i) for i in symbols):
        if length:
            code = (code + 1) << (length - last_length)
            codes[f"{code:0{length}b}"], last_length = symbol, length
    assert code == 2**last_length - 1 and last_length <= 12
    ends = list(accumulate(plain(cursor, (count + 511) // 512, 2)))
    data = cursor.take((ends[-1] + 7) // 8)
    values, digits = [], ""
    for at in range(ends[-1]):
        digits += str(bits_at(data, at, 1))
        if digits in codes:
            values.append(codes[digits])
            digits = ""
            assert len(values) % 512 or at + 1 == ends[len(values) // 512 - 1]
    assert len(values) == count and not digits
    return values


def coded_tops(cursor, count):
    """Their bits, and one for each value."""
    joins, bits = divmod(cursor.uint(), 16)
    joined = 2**joins
    assert 1 <= bits * joined <= 8
    symbols = huffman(cursor, (count + joined - 1) // joined)
    assert max(symbols) < 2 ** (bits * joined)
    return bits, [(symbols[i // joined] >> i % joined * bits) % 2**bits for i in range(count)]


def frame(cursor, count, width):
    base = cursor.zigzag()
    has_step, offset_bits = cursor.flagged()
    step = cursor.varint() if has_step else 1
    is_coded, low_bits = cursor.flagged()
    assert low_bits <= offset_bits <= 8 * width and step >= 1
    lane_bits = min(bits for bits in (8, 16, 32, 64) if bits >= offset_bits)
    bias, highs = 0, {}
    if low_bits < offset_bits:
        bias = cursor.varint()
        patched = places(cursor, count)
        bits = packed_bits(cursor, len(patched), offset_bits - low_bits, lane_bits)
        highs = dict(zip(patched, bits, strict=True))
    top_bits, tops = coded_tops(cursor, count) if is_coded else (0, [0] * count)
    rests = packed_bits(cursor, count, low_bits - top_bits, lane_bits)
    lows = (top << low_bits - top_bits | rest for top, rest in zip(tops, rests, strict=True))
    offsets = (low + (highs[i] << low_bits if i in highs else bias) for i, low in enumerate(lows))
    return [(base + step * offset) % 256**width for offset in offsets]


def constant(cursor, count, _):
    return [cursor.zigzag()] * count


def plain(cursor, count, width):
    return [cursor.uint(width) for _ in range(count)]


def delta(cursor, count, width):
    starts = [cursor.zigzag() for _ in range(cursor.uint())]
    values = frame(cursor, count, width)
    for start in reversed(starts):
        values = [start + total for total in accumulate(values)]
    return values


def alp_split(cursor, count, width):
    heads = plain(cursor, cursor.varint(), 2)
    positions = frame(cursor, count, 2)
    mantissas = frame(cursor, count, width)
    shift = {4: 23, 8: 52}[width]
    return [heads[at] << shift | low for at, low in zip(positions, mantissas, strict=True)]


def alp(cursor, count, width):
    exponent, factor = cursor.take(2)
    assert factor <= exponent <= 18
    up, down = float(f"1e{factor}"), float(f"1e-{exponent}")
    floats = (signed(n, width) * up * down for n in sized(cursor, count, width, below=6))
    form = {4: "<f", 8: "<d"}[width]
    values = [int.from_bytes(struct.pack(form, value), "little") for value in floats]
    if exceptions := cursor.varint():
        positions = sized(cursor, exceptions, 4, below=6)
        for at, value in zip(positions, sized(cursor, exceptions, width, below=6), strict=True):
            values[at] = value
    return values


def runs(cursor, _, width):
    count = cursor.varint()
    lengths = sized(cursor, count, 4, below=7)
    return repeat(sized(cursor, count, width, below=7), lengths)


def zstd(cursor, count, width):
    size = cursor.varint()
    assert size <= count * width + 1
    return decode(pa.decompress(cursor.rest(), size, "zstd", asbytes=True), count, width, below=8)


def repeat(values, lengths):
    return [value for value, length in zip(values, lengths, strict=True) for _ in range(length)]


# In the order of their first bytes.
ENCODINGS = {
    "constant": constant,
    "plain": plain,
    "packed": frame,
    "sparse": frame,
    "delta": delta,
    "alp-split": alp_split,
    "alp": alp,
    "runs": runs,
    "zstd": zstd,
}
