"""Writes MaxMind DB files, for the benchmark and the tests: libmaxminddb only reads them."""

import struct
from array import array
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

STRING, DOUBLE, BYTES, UINT16, UINT32, MAP, INT32, UINT64, UINT128, ARRAY = range(2, 12)
BOOLEAN, FLOAT = 14, 15
# ::ffff:0:0/96, Teredo and 6to4, as MaxMind's own files have them.
ALIASES = [(0xFFFF << 32, 96), (0x2001 << 112, 32), (0x2002 << 112, 16)]
EMPTY = 0  # No record points at the root.


class Typed(NamedTuple):
    """An integer of a given type. A plain one is UINT32, or INT32 if it is negative."""

    type: int
    value: int


def _header(kind: int, size: int) -> bytes:
    short, rest = (size, b"") if size < 29 else (29, bytes([size - 29]))
    if kind <= MAP:
        return bytes([kind << 5 | short]) + rest
    return bytes([short, kind - MAP]) + rest


def encode(value: Any) -> bytes:
    """A value of the data section. Strings and containers hold at most 284 items."""
    match value:
        case bool():
            return _header(BOOLEAN, value)
        case int():
            return encode(Typed(INT32, value % 2**32) if value < 0 else Typed(UINT32, value))
        case Typed(kind, number):
            size = (number.bit_length() + 7) // 8
            return _header(kind, size) + number.to_bytes(size)
        case float():
            return _header(DOUBLE, 8) + struct.pack(">d", value)
        case str():
            text = value.encode(errors="surrogateescape")
            return _header(STRING, len(text)) + text
        case bytes():
            return _header(BYTES, len(value)) + value
        case list():
            return _header(ARRAY, len(value)) + b"".join(map(encode, value))
    pairs = (encode(key) + encode(item) for key, item in value.items())
    return _header(MAP, len(value)) + b"".join(pairs)


def write(path: Path, networks: Iterable[tuple[int, int, bytes]]) -> None:
    """Takes disjoint networks as first address, prefix length and encoded record; IPv4 is ::/96."""
    links = array("q", [EMPTY, EMPTY])  # A node's number, or -1 less a record's offset.
    trail = [0] * 129  # The nodes on the way to the last address, by depth.
    last, known = 0, 0

    def link_to(first: int, bits: int) -> int:
        nonlocal last, known
        for depth in range(min(known, bits - 1, 128 - (first ^ last).bit_length()), bits - 1):
            link = 2 * trail[depth] + (first >> 127 - depth & 1)
            if links[link] == EMPTY:
                links[link] = len(links) // 2
                links.extend((EMPTY, EMPTY))
            trail[depth + 1] = links[link]
        last, known = first, bits - 1
        return 2 * trail[known] + (first >> 127 - known & 1)

    link_to(0, 97)
    ipv4_root = trail[96]
    for first, bits in ALIASES:
        links[link_to(first, bits)] = ipv4_root
    data, offsets = bytearray(), dict[bytes, int]()
    for first, bits, record in networks:
        if record not in offsets:
            offsets[record] = len(data)
            data += record
        links[link_to(first, bits)] = -1 - offsets[record]

    nodes = len(links) // 2
    records = (
        nodes if link == EMPTY else link if link > 0 else nodes + 15 - link for link in links
    )
    metadata = {
        "binary_format_major_version": Typed(UINT16, 2),
        "binary_format_minor_version": Typed(UINT16, 0),
        "build_epoch": Typed(UINT64, 1),
        "database_type": "Generated",
        "description": {},
        "ip_version": Typed(UINT16, 6),
        "languages": [],
        "node_count": nodes,
        "record_size": Typed(UINT16, 32),
    }
    tree = struct.pack(f">{len(links)}I", *records)
    path.write_bytes(tree + bytes(16) + data + b"\xab\xcd\xefMaxMind.com" + encode(metadata))
