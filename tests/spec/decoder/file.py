"""spec/file.md."""

import math
import struct
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa
from xxhash import xxh3_64_intdigest

from . import flat, nesting, numbers, strings
from .cursor import Cursor, signed
from .nesting import Leaf, Slot

MAGIC = b"QUIRE\r\n\x1a"
TOP_BIT = 2**63
NAMED_TYPES = "bool i1 i2 i4 i8 u1 u2 u4 u8 f4 f8 string large_string string_view binary large_binary binary_view date32"
COMMON_TYPES = [
    *map(pa.type_for_alias, NAMED_TYPES.split()),
    *(pa.timestamp(unit, zone) for zone in (None, "UTC") for unit in ("s", "ms", "us", "ns")),
]


def key(leaf, value):
    """What a stored value is compared by."""
    if leaf.stored == "signed":
        return signed(value, leaf.width) + TOP_BIT
    if leaf.stored != "float":
        return value
    (number,) = struct.unpack({4: "<f", 8: "<d"}[leaf.width], value.to_bytes(leaf.width, "little"))
    if math.isnan(number):
        return 2**64 - 1
    bits = int.from_bytes(struct.pack("<d", number or 0.0), "little")
    return bits ^ (2**64 - 1 if number < 0 else TOP_BIT)


class Region:
    """A run of blocks, read in order."""

    def __init__(self, file, offset, size):
        self.file, self.position, self.end = file, offset, offset + size

    def done(self):
        return self.position == self.end

    def next(self, size):
        self.position += size
        assert self.position <= self.end
        return self.file.block(self.position - size, size)


@dataclass
class Page:
    """An entry of a page list, and then the page's slots, which hold codes where it does."""

    leaf: Leaf
    size: int
    rows: int
    values: int
    nulls: int
    encoding: int | None = None
    decoded_size: int = 0
    lower: int | bytes | None = None
    upper: int | bytes | None = None
    slots: list | None = None


def bound(cursor, against):
    shared, (is_padded, added) = cursor.uint(), cursor.flagged()
    return (against[:shared] + cursor.take(added)).ljust(64 * is_padded, b"\xff")


def page_list(cursor, leaf):
    pages, lower = [], b"" if leaf.stored == "bytes" else 0
    for _ in range(cursor.varint()):
        page = Page(leaf, *(cursor.varint() for _ in range(4)))
        pages.append(page)
        if page.values == 0 or leaf.stored == "nothing":
            continue
        page.encoding = cursor.uint()
        if leaf.stored == "bytes":
            page.decoded_size = cursor.varint()
            page.lower = lower = bound(cursor, lower)
            page.upper = bound(cursor, lower)
        else:
            page.lower = lower = (lower + cursor.zigzag()) % 2**64
            page.upper = lower + cursor.varint()
    return pages


def page_slots(page, payload, table):
    cursor, leaf, count = Cursor(payload), page.leaf, page.values + page.nulls
    repetitions = numbers.sized(cursor, count, 1) if leaf.repetition else [0] * count
    definitions = numbers.sized(cursor, count, 1) if page.nulls else [leaf.definition] * count
    assert definitions.count(leaf.definition) == page.values
    data = cursor.rest()
    assert page.encoding == (data[0] if data else None)
    if not data:
        values = iter([0] * page.values)
    elif leaf.stored == "bytes":
        values = iter(strings.decode(data, page.values, page.decoded_size, table))
    else:
        values = iter(numbers.decode(data, page.values, leaf.width))
    levels = zip(repetitions, definitions, strict=True)
    return [Slot(r, d, next(values) if d == leaf.definition else None) for r, d in levels]


def codes(entries):
    """The stored type of codes."""
    return "unsigned", 1 if entries <= 256 else 2 if entries <= 65_536 else 4


class Chunk:
    """A column chunk, a stream or a stream's table, decoded."""

    def __init__(self, file, place, leaf, entries=0):
        extent, directory_size = place.region, place.directory_size
        region = Region(file, extent.offset, extent.size - directory_size)
        directory = Cursor(file.block(region.end, directory_size))
        self.pages = page_list(directory, Leaf(*leaf[:2], *codes(entries)) if entries else leaf)
        self.dictionary_pages = page_list(directory, Leaf(0, 1, *leaf[2:]))
        pages = self.pages + self.dictionary_pages
        payloads = [region.next(page.size) for page in pages]
        table_size = directory.varint()
        table = strings.shared_table(region.next(table_size)) if table_size else None
        assert directory.done() and region.done()
        for page, payload in zip(pages, payloads, strict=True):
            page.slots = page_slots(page, payload, table)

        self.leaf = leaf
        self.dictionary = [slot.value for page in self.dictionary_pages for slot in page.slots]
        assert len(self.dictionary) == entries
        self.slots = [slot for page in self.pages for slot in page.slots]
        if entries:
            self.slots = [
                Slot(r, d, None if code is None else self.dictionary[code])
                for r, d, code in self.slots
            ]


class Column:
    """A top-level column: `chunks[leaf][row group]`, and its `rows`."""

    def __init__(self, file, name, extent):
        column = flat.read(file.block(extent.offset, extent.size), "Column")
        if column.field is None:
            self.field = pa.field(name, COMMON_TYPES[column.common_type])
        else:
            (self.field,) = pa.ipc.read_schema(pa.py_buffer(column.field))
        self.node = nesting.Node(self.field.type)
        self.node.read_entries(column.dictionary_entries or b"")
        assert len(column.chunks) == len(self.node.leaves) * len(file.streams)
        places = iter(column.chunks)
        self.chunks = []
        for node in self.node.leaves:
            chunks = [file.chunk(next(places), node.leaf, streams) for streams in file.streams]
            self.chunks.append(chunks)
            node.slots.extend(slot for chunk in chunks for slot in chunk.slots)
        self.rows = [self.node.read() for _ in range(file.group_starts[-1])]
        assert not any(node.slots for node in self.node.leaves)


class File:
    """Decodes everything but the indexes. `blocks` has the extent of each block read so far."""

    def __init__(self, data):
        self.data, self.blocks = data, set()
        footer_size, version, magic = struct.unpack("<II8s", data[-16:])
        assert data[:8] == magic == MAGIC and version == 1
        self.footer = flat.read(self.block(len(data) - 16 - footer_size, footer_size), "Footer")
        assert not self.footer.required_features
        groups = self.footer.row_groups
        self.group_starts = [0, *accumulate(sum(group.blocklet_rows) for group in groups)]
        self.streams = [
            [Chunk(self, s, Leaf(0, 1, *codes(s.combinations))) for s in group.streams]
            for group in groups
        ]
        self.columns = [
            Column(self, *each)
            for each in zip(self.footer.column_names, self.footer.column_blocks, strict=True)
        ]
        assert [c.field.name.encode() for c in self.columns] == self.footer.column_names
        pairs = self.footer.metadata or []
        self.metadata = dict(zip(pairs[::2], pairs[1::2], strict=True))

    def block(self, offset, size):
        cursor = Cursor(self.data[offset : offset + size])
        payload = cursor.take(cursor.uint(4))
        assert cursor.uint(8) == xxh3_64_intdigest(cursor.data[:-8]), "wrong checksum"
        assert cursor.done()
        self.blocks.add((offset, size))
        return payload

    def region(self, extent):
        return Region(self, extent.offset, extent.size)

    def chunk(self, place, leaf, streams):
        chunk = Chunk(self, place, leaf, place.dictionary_entries)
        chunk.statistics, chunk.stream = place.statistics, place.stream
        if place.stream is not None:
            chunk.slots = [chunk.slots[slot.value] for slot in streams[place.stream].slots]
        return chunk

    def to_arrow(self):
        schema = pa.schema([column.field for column in self.columns], self.metadata or None)
        arrays = [nesting.to_arrow(column.node, column.rows) for column in self.columns]
        return pa.Table.from_arrays(arrays, schema=schema)
