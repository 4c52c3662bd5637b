"""spec/strings.md. A `size` is the decoded size, and `table` the chunk's shared table."""

from functools import partial
from typing import NamedTuple

import pyarrow as pa

from . import numbers
from .cursor import Cursor, bits_at


def decode(data, count, size, table=None, below=256):
    cursor = Cursor(data)
    byte = cursor.uint()
    assert byte < below, "an inner page must have a lower first byte"
    values = list(ENCODINGS.values())[byte](cursor, count, size, table)
    assert cursor.done() and len(values) == count and sum(map(len, values)) == size
    return values


def frame(cursor, size, codec):
    data = pa.decompress(cursor.rest(), size, codec, asbytes=True) if codec else cursor.rest()
    assert len(data) == size
    return Cursor(data)


def plain(cursor, count, size, _, codec=None):
    lengths = numbers.sized(cursor, count, 4)
    text = frame(cursor, size, codec)
    return [text.take(length) for length in lengths]


def front(cursor, count, size, _, codec=None):
    text = frame(cursor, cursor.varint(), codec).rest()
    assert len(text) <= 2 * (size + count)
    values, value = [], b""
    for entry in text.split(b"\xff")[:-1]:
        added = entry.lstrip(b"\xfe")[1:]
        dropped = sum(entry[: len(entry) - len(added)])
        value = value[: len(value) - dropped] + added
        values.append(value)
    return values


def words(cursor, count, size, _):
    length = size // count
    columns = [numbers.sized(cursor, count, 8) for _ in range((length + 7) // 8)]
    rows = zip(*columns, strict=True)
    return [b"".join(word.to_bytes(8, "big") for word in row)[-length:] for row in rows]


class SharedTable(NamedTuple):
    first_final_id: int
    widths: bytes
    first_ids: list
    tokens: list


def shared_table(data):
    cursor = Cursor(data)
    final_class, widths, first_ids = cursor.uint(), cursor.take(16), numbers.plain(cursor, 16, 2)
    count, size = cursor.uint(2), cursor.uint(4)
    texts = decode(cursor.rest(), count, size)
    return SharedTable(first_ids[final_class], widths, first_ids, texts)


def tokens(cursor, _count, _size, table):
    count = cursor.varint()
    classes = [half for byte in cursor.take((count + 1) // 2) for half in (byte & 15, byte >> 4)]
    bits, position = cursor.rest(), 0
    values, value = [], b""
    for kind in classes[:count]:
        token = table.first_ids[kind] + bits_at(bits, position, table.widths[kind])
        position += table.widths[kind]
        value += table.tokens[token]
        if token >= table.first_final_id:
            values.append(value)
            value = b""
    assert not value and len(bits) == (position + 7) // 8
    return values


def hexadecimal(cursor, count, _, table):
    case = {b"a": str.lower, b"A": str.upper}[cursor.take(1)]
    pattern = cursor.take(cursor.uint())
    stored = pattern.count(0xFF)
    values = []
    for packed in decode(cursor.rest(), count, count * ((stored + 1) // 2), table, below=8):
        digits = iter(case(packed.hex()).encode()[stored % 2 :])
        values.append(bytes(next(digits) if byte == 0xFF else byte for byte in pattern))
    return values


def runs(cursor, _count, _size, table):
    count, size = cursor.varint(), cursor.varint()
    lengths = numbers.sized(cursor, count, 4)
    return numbers.repeat(decode(cursor.rest(), count, size, table, below=9), lengths)


# In the order of their first bytes.
ENCODINGS = {
    "plain": plain,
    "lz4": partial(plain, codec="lz4_raw"),
    "zstd": partial(plain, codec="zstd"),
    "front": front,
    "front+lz4": partial(front, codec="lz4_raw"),
    "front+zstd": partial(front, codec="zstd"),
    "words": words,
    "tokens": tokens,
    "hex": hexadecimal,
    "runs": runs,
}
