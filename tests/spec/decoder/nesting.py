"""spec/nesting.md: from a type to leaves, and from their slots to rows.

A row is None, a stored value, a list of elements, a tuple of a struct's fields, or a union's
member number and value. `to_arrow` turns rows into an array.
"""

from collections import deque
from itertools import accumulate, groupby
from typing import NamedTuple

import pyarrow as pa
from pyarrow import types

from .cursor import Cursor, signed

LISTS = (pa.ListType, pa.LargeListType, pa.ListViewType, pa.LargeListViewType, pa.MapType)
LONG_INTERVALS = ("day_time_interval", "month_day_nano_interval")


class Slot(NamedTuple):
    repetition: int
    definition: int
    value: int | bytes | None


class Leaf(NamedTuple):
    """Its greatest levels, and what it stores: unsigned, signed, float, bytes or nothing."""

    repetition: int
    definition: int
    stored: str
    width: int = 0


def stored_as(kind):
    if types.is_null(kind) or types.is_struct(kind):
        return ("nothing",)
    if types.is_boolean(kind):
        return "unsigned", 1
    if types.is_unsigned_integer(kind) or types.is_float16(kind):
        return "unsigned", kind.byte_width
    if types.is_floating(kind):
        return "float", kind.byte_width
    if types.is_decimal(kind) and kind.precision <= 18:
        return "signed", min(kind.byte_width, 8)
    if (types.is_integer(kind) or types.is_temporal(kind)) and str(kind) not in LONG_INTERVALS:
        return "signed", kind.byte_width
    return ("bytes",)


def unwrapped(kind):
    """The type whose leaves a dictionary, run-end or extension type has."""
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return unwrapped(kind.value_type)
    return unwrapped(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else kind


def fields(kind):
    return [kind.field(i) for i in range(kind.num_fields)]


def is_variable(kind):
    return isinstance(kind, LISTS) or (types.is_fixed_size_list(kind) and kind.list_size == 0)


def has_variable(kind):
    kind = unwrapped(kind)
    return is_variable(kind) or any(has_variable(field.type) for field in fields(kind))


class Node:
    """A type at the levels `r` and `d`. Each leaf has a queue of slots, which `read` consumes."""

    def __init__(self, kind, r=0, d=0):
        self.type, self.r, self.d = kind, r, d
        self.entries = None
        self.leaf, self.slots = None, deque()
        inner = [field.type for field in fields(kind)]
        if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
            self.form, self.children = "wrapper", [Node(kind.value_type, r, d)]
        elif isinstance(kind, pa.BaseExtensionType):
            self.form, self.children = "wrapper", [Node(kind.storage_type, r, d)]
        elif is_variable(kind):
            self.form, self.children = "list", [Node(inner[0], r + 1, d + 2)]
        elif types.is_fixed_size_list(kind):
            repeats = r > 0 or has_variable(kind)
            self.form, self.children = "fixed", [Node(inner[0], r + repeats, d + 1)]
        elif types.is_union(kind):
            members = [Node(member, r, d + 1) for member in inner]
            self.form, self.children = "union", [Node(pa.int8(), r, d), *members]
        elif inner:
            self.form, self.children = "struct", [Node(field, r, d + 1) for field in inner]
        else:
            self.form, self.children = "leaf", []
            self.leaf = Leaf(r, d + 1, *stored_as(kind))
        self.leaves = [node for node in self.walk() if node.leaf]

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()

    def read(self, r=0):
        """Takes one value's slots, of which the first in each leaf has the repetition level `r`."""
        queue = self.leaves[0].slots
        level = queue[0].definition
        if self.form == "leaf" or (self.form == "list" and level < self.d + 2):
            slots = [node.slots.popleft() for node in self.leaves]
            assert all(slot[:2] == (r, level) for slot in slots)
            return slots[0].value if self.leaf else [] if level > self.d else None
        if self.form == "wrapper":
            return self.children[0].read(r)
        if self.form in ("list", "fixed"):
            (element,) = self.children
            value = [element.read(r)]
            while self.has_more(len(value)):
                value.append(element.read(element.r))
        else:
            value = tuple(child.read(r) for child in self.children)
        if level <= self.d:
            return None
        if self.form == "union":
            member = self.type.type_codes.index(value[0])
            return member, value[1 + member]
        return value

    def has_more(self, elements):
        if self.form == "fixed":
            return elements < self.type.list_size
        queue = self.leaves[0].slots
        return queue and queue[0].repetition == self.r + 1

    def read_entries(self, data):
        """Gives each dictionary in the type its entries, if they were kept."""
        cursor = Cursor(data)
        for node in self.walk():
            if types.is_dictionary(node.type) and (count := cursor.varint()):
                node.entries = [node.read_key(Cursor(cursor.sized())) for _ in range(count - 1)]
        assert cursor.done()

    def read_key(self, cursor):
        for node, count in self.slot_counts():
            leaf, repetition = node.leaf, 0
            while count > 0 or repetition:
                definition, value = cursor.uint(), None
                if definition == leaf.definition and leaf.stored == "bytes":
                    value = cursor.sized()
                elif definition == leaf.definition:
                    value = cursor.uint(leaf.width)
                node.slots.append(Slot(repetition, definition, value))
                repetition = cursor.uint() if leaf.repetition else 0
                count -= 1
        assert cursor.done()
        return self.read()

    def slot_counts(self, count=1):
        """The slots that one value has in each leaf, apart from those that repeat."""
        if self.leaf:
            yield self, count
        if self.form == "fixed" and self.children[0].r == 0:
            count *= self.type.list_size
        for child in self.children:
            yield from child.slot_counts(count)


def to_arrow(node, rows):
    kind = node.type
    if node.leaf:
        return leaf_array(kind, node.leaf, rows)
    if node.form == "wrapper":
        return wrapper_array(node, rows)
    if node.form == "union":
        return union_array(node, [row or (0, None) for row in rows])
    if node.form == "struct":
        columns = [[row and row[i] for row in rows] for i in range(kind.num_fields)]
        return array(kind, rows, [], list(map(to_arrow, node.children, columns)))
    absent = [None] * kind.list_size if node.form == "fixed" else []
    elements = to_arrow(node.children[0], [element for row in rows for element in row or absent])
    if types.is_fixed_size_list(kind):
        return array(kind, rows, [], [elements])
    width = 8 if types.is_large_list(kind) or types.is_large_list_view(kind) else 4
    sizes = [len(row or []) for row in rows]
    buffers = [integers(accumulate(sizes, initial=0), width)]
    if types.is_list_view(kind) or types.is_large_list_view(kind):
        buffers.append(integers(sizes, width))
    return array(kind, rows, buffers, [elements])


def integers(values, width):
    return pa.py_buffer(b"".join(value.to_bytes(width, "little") for value in values))


def array(kind, rows, buffers, children=None):
    validity = pa.array([row is not None for row in rows], pa.bool_()).buffers()[1]
    return pa.Array.from_buffers(
        kind, len(rows), [validity, *buffers], rows.count(None), 0, children
    )


def leaf_array(kind, leaf, rows):
    if leaf.stored == "nothing":
        return pa.array([None if row is None else {} for row in rows], kind)
    if types.is_boolean(kind):
        return pa.array(rows, pa.uint8()).cast(kind)
    if leaf.stored == "bytes" and not types.is_decimal(kind) and str(kind) not in LONG_INTERVALS:
        return pa.array(rows, kind)
    values = [0 if row is None else arrow_bits(kind, leaf, row) for row in rows]
    return array(kind, rows, [integers(values, kind.byte_width)])


def arrow_bits(kind, leaf, value):
    if not types.is_decimal(kind):
        return int.from_bytes(value, "little") if leaf.stored == "bytes" else value
    if leaf.stored == "bytes":
        return int.from_bytes(value, "big") ^ 1 << kind.bit_width - 1
    return signed(value, leaf.width) % 2**kind.bit_width


def wrapper_array(node, rows):
    kind, (child,) = node.type, node.children
    if types.is_run_end_encoded(kind):
        runs = [(value, len(list(run))) for value, run in groupby(rows)]
        ends = pa.array(accumulate(length for _, length in runs), kind.run_end_type)
        values = to_arrow(child, [value for value, _ in runs])
        return pa.RunEndEncodedArray.from_arrays(ends, values, kind)
    if types.is_dictionary(kind):
        entries = node.entries
        if entries is None:
            entries = list({repr(row): row for row in rows if row is not None}.values())
        indices = pa.array([None if r is None else entries.index(r) for r in rows], kind.index_type)
        values = to_arrow(child, entries)
        return pa.DictionaryArray.from_arrays(indices, values, ordered=kind.ordered)
    return pa.ExtensionArray.from_storage(kind, to_arrow(child, rows))


def union_array(node, rows):
    """A dense union gets the members of a sparse one, with each row's number as its offset."""
    kind = node.type
    buffers = [None, integers((kind.type_codes[member] for member, _ in rows), 1)]
    if kind.mode == "dense":
        buffers.append(integers(range(len(rows)), 4))
    members = [
        to_arrow(child, [value if member == i else None for member, value in rows])
        for i, child in enumerate(node.children[1:])
    ]
    return pa.Array.from_buffers(kind, len(rows), buffers, children=members)
