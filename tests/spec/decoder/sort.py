"""spec/sort.md."""

import struct

from pyarrow import types

from .cursor import signed
from .nesting import unwrapped

DAY_NS = 24 * 3600 * 10**9
INFINITY = {2: 0x7C00, 4: 0x7F80 << 16, 8: 0x7FF0 << 48}


def biased(number, width):
    return (number + 256**width // 2).to_bytes(width, "big")


def value_bytes(kind, leaf, value):
    if types.is_floating(kind):
        is_negative, magnitude = divmod(value, 256**leaf.width // 2)
        if magnitude > INFINITY[leaf.width]:
            return b"\xff" * leaf.width
        return biased(-magnitude if is_negative else magnitude, leaf.width)
    if leaf.stored == "unsigned":
        return value.to_bytes(leaf.width, "big")
    if leaf.stored == "signed":
        return biased(signed(value, leaf.width), kind.byte_width)
    if str(kind) == "day_time_interval":
        days, milliseconds = struct.unpack("<ii", value)
        return biased(days * DAY_NS + milliseconds * 10**6, 16)
    if str(kind) == "month_day_nano_interval":
        months, days, nanoseconds = struct.unpack("<iiq", value)
        return biased((30 * months + days) * DAY_NS + nanoseconds, 16)
    if types.is_decimal(kind) or types.is_fixed_size_binary(kind):
        return value
    return value.replace(b"\1", b"\1\2").replace(b"\0", b"\1\1") + b"\0"


def part(column, value, descending):
    if value is None:
        return b"\2"
    data = value_bytes(unwrapped(column.field.type), column.node.leaves[0].leaf, value)
    return b"\1" + (bytes(byte ^ 0xFF for byte in data) if descending else data)


def keys(file):
    """The key of each row."""
    order = [(file.columns[by.column], by.descending) for by in file.footer.sort]
    return [
        b"".join(part(column, column.rows[row], descending) for column, descending in order)
        for row in range(file.group_starts[-1])
    ]
