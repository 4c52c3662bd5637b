"""Reads FlatBuffers by the schemas that the specification links, without generated code."""

import re
import struct
from pathlib import Path
from types import SimpleNamespace

FORMAT = Path(__file__).parents[3] / "format"
SCALARS = {"bool": "<?", "ubyte": "<B", "uint": "<I", "long": "<q", "ulong": "<Q"}


def declarations():
    for name in ("footer.fbs", "manifest.fbs"):
        text = re.sub(r"//.*", "", (FORMAT / name).read_text())
        yield from re.findall(r"(table|struct) (\w+) {(.*?)}", text, re.DOTALL)


FIELDS = {name: re.findall(r"(\w+): ([\w\[\]]+)(.*);", body) for _, name, body in declarations()}
STRUCTS = {name for kind, name, _ in declarations() if kind == "struct"}


def size_of(kind):
    """The bytes that a value takes in place. No struct here has padding but at its end."""
    if kind in STRUCTS:
        sizes = [size_of(member) for _, member, _ in FIELDS[kind]]
        return sum(sizes) + -sum(sizes) % max(sizes)
    return struct.calcsize(SCALARS.get(kind, "<I"))


def read(data, kind, at=0):
    """Reads a value of the type `kind`: by default the root. Strings stay bytes."""
    if kind in SCALARS:
        return struct.unpack_from(SCALARS[kind], data, at)[0]
    if kind in STRUCTS:
        return read_struct(data, kind, at)
    at += read(data, "uint", at)
    if kind in FIELDS:
        return read_table(data, kind, at)
    count = read(data, "uint", at)
    if kind in ("string", "[ubyte]"):
        return data[at + 4 : at + 4 + count]
    element = kind[1:-1]
    return [read(data, element, at + 4 + i * size_of(element)) for i in range(count)]


def read_struct(data, kind, at):
    fields = {}
    for name, member, _ in FIELDS[kind]:
        fields[name] = read(data, member, at)
        at += size_of(member)
    return SimpleNamespace(**fields)


def read_table(data, kind, at):
    vtable = at - struct.unpack_from("<i", data, at)[0]
    (size,) = struct.unpack_from("<H", data, vtable)
    offsets = iter(struct.unpack_from(f"<{size // 2 - 2}H", data, vtable + 4))
    fields = {}
    for name, member, options in FIELDS[kind]:
        if offset := next(offsets, 0):
            fields[name] = read(data, member, at + offset)
        else:
            assert "required" not in options, f"{kind}.{name} is missing"
            fields[name] = 0 if member in SCALARS and "null" not in options else None
    return SimpleNamespace(**fields)
