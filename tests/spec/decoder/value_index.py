"""spec/value-index.md."""

from pyroaring import BitMap

from . import numbers
from .cursor import Cursor


def read(file, index):
    """The rows with a null, and the entries: a key and rows for each."""
    root, region = Cursor(index.root), file.region(index.region)
    has_strings, null_count, nulls_size = root.uint(), root.varint(), root.varint()
    nulls = bitmap(region.next(nulls_size), null_count) if nulls_size else []
    entries = []
    for _ in range(root.varint()):
        rows, bitmaps_size, size, first_key = *(root.varint() for _ in range(3)), root.sized()
        payload = file.block(region.position + bitmaps_size, size)
        block = read_block(Cursor(payload), has_strings, region)
        assert region.next(size) == payload
        assert sum(len(found) for _, found in block) == rows
        assert first_key == (block[0][0] if has_strings else block[0][0].to_bytes(8, "big"))
        entries += block
    assert root.done() and region.done()
    return nulls, entries


def bitmap(payload, count):
    rows = list(BitMap.deserialize(payload))
    assert len(rows) == count
    return rows


def string_keys(cursor, count):
    shared, added = numbers.sized(cursor, count, 4), numbers.sized(cursor, count, 4)
    text = Cursor(bytes(numbers.sized(cursor, sum(added), 1)))
    keys = [b""]
    for kept, length in zip(shared, added, strict=True):
        keys.append(keys[-1][:kept] + text.take(length))
    return keys[1:]


def read_block(cursor, has_strings, bitmaps):
    count = cursor.varint()
    keys = string_keys(cursor, count) if has_strings else numbers.sized(cursor, count, 8)
    span_counts = numbers.sized(cursor, count, 4)
    with_spans = count - span_counts.count(0)
    firsts = iter(numbers.sized(cursor, with_spans, 4))
    gaps = iter(numbers.sized(cursor, sum(span_counts) - with_spans, 4))
    lengths = iter(numbers.sized(cursor, sum(span_counts), 4))
    entries = []
    for key, spans in zip(keys, span_counts, strict=True):
        rows = []
        for _ in range(spans):
            start = rows[-1] + 1 + next(gaps) if rows else next(firsts)
            rows += range(start, start + next(lengths))
        if spans == 0:
            row_count, size = cursor.varint(), cursor.varint()
            rows = bitmap(bitmaps.next(size), row_count)
        entries.append((key, rows))
    assert cursor.done()
    return entries
