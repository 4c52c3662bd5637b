"""spec/network-index.md. An entry is an address, a prefix length and a row."""

from bisect import bisect_right

from . import numbers
from .cursor import Cursor


def read(file, index):
    """All entries, in order."""
    root, region = Cursor(index.root), file.region(index.region)
    sizes = [root.varint() for _ in range(root.varint())]
    starts = [address for address, _, _ in read_list(root)]
    assert len(sizes) == len(starts) + 1
    entries = []
    for block, size in enumerate(sizes):
        for address, length, row in read_list(Cursor(region.next(size))):
            first = bisect_right(starts, address) - 1
            last = bisect_right(starts, address + 2 ** (128 - length) - 1) - 1
            assert first >= 0 and block == (first if first == last else len(starts))
            entries.append((address, length, row))
    assert region.done()
    return sorted(entries)


def read_list(cursor):
    count = cursor.varint()
    columns = [numbers.sized(cursor, count, width) for width in (8, 8, 1, 4) if count]
    rows = zip(*columns, strict=True)
    entries = [(high << 64 | low, length, row) for high, low, length, row in rows]
    assert cursor.done() and entries == sorted(entries)
    return entries
