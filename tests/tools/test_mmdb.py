"""Converted MaxMind DB files answer as libmaxminddb does on the originals."""

import ctypes as c
import struct
import sys
from decimal import Decimal
from ipaddress import IPv6Address, ip_network
from pathlib import Path

import pyarrow as pa
import pytest
from tools.bench import mmdb_writer as mmdb
from tools.bench.mmdb_writer import Typed

import quire

SAMPLES = sorted((Path(__file__).parents[3] / "shared/samples/mmdb").glob("*.mmdb"))
NUMBERS = {
    mmdb.DOUBLE: "d",
    mmdb.FLOAT: "f",
    mmdb.UINT16: "H",
    mmdb.UINT32: "I",
    mmdb.INT32: "i",
    mmdb.UINT64: "Q",
    mmdb.BOOLEAN: "?",
}


class Found(c.Structure):
    """MMDB_lookup_result_s."""

    _fields_ = [("found", c.c_uint64), ("entry", c.c_uint64 * 2), ("prefix", c.c_uint16)]


class Libmaxminddb:
    def __init__(self, path):
        self.library = c.CDLL(str(Path(sys.prefix) / "lib/libmaxminddb.so"))
        self.library.MMDB_lookup_string.restype = Found
        self.handle = c.create_string_buffer(1024)
        assert self.library.MMDB_open(bytes(path), 1, self.handle) == 0

    def has_ipv6(self):
        error = c.c_int()
        self.library.MMDB_lookup_string(self.handle, b"::1", c.byref(c.c_int()), c.byref(error))
        return error.value == 0

    def lookup(self, address):
        errors = c.byref(c.c_int()), c.byref(c.c_int())
        result = self.library.MMDB_lookup_string(self.handle, address.encode(), *errors)
        if not result.found & 0xFF:
            return None
        head = c.c_void_p()
        assert self.library.MMDB_get_entry_data_list(result.entry, c.byref(head)) == 0
        record, _ = self.read(head.value)
        self.library.MMDB_free_entry_data_list(head)
        return record

    def read(self, node):
        """The value at an MMDB_entry_data_list_s, and the node after it."""
        raw, size, kind, node = struct.unpack("16x16s8xIIP", c.string_at(node, 56))
        if kind in (mmdb.MAP, mmdb.ARRAY):
            items = []
            for _ in range(size * (2 if kind == mmdb.MAP else 1)):
                item, node = self.read(node)
                items.append(item)
            is_map = kind == mmdb.MAP
            return dict(zip(items[::2], items[1::2], strict=True)) if is_map else items, node
        if kind in (mmdb.STRING, mmdb.BYTES):
            data = c.string_at(struct.unpack_from("P", raw)[0], size)
            return data.decode() if kind == mmdb.STRING else data, node
        if kind == mmdb.UINT128:
            return int.from_bytes(raw, "little"), node
        return struct.unpack_from(NUMBERS[kind], raw)[0], node


def without_nulls(value):
    if isinstance(value, dict):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def check_against_libmaxminddb(path, source):
    library, addresses = Libmaxminddb(path), []
    has_ipv6 = library.has_ipv6()
    for network in map(ip_network, source.read(["network"])["network"].to_pylist()):
        first, last = int(network[0]), int(network[-1])
        for number in {max(first - 1, 0), first, last, min(last + 1, 2**network.max_prefixlen - 1)}:
            addresses.append(type(network[0])(number))
        if network.version == 4:
            addresses += map(IPv6Address, [0x2002 << 112 | first << 80, 0x2001 << 112 | last << 64])
            addresses += map(IPv6Address, [first, 0xFFFF << 32 | last] if has_ipv6 else [])
    for address, row in zip(addresses, source.lookup(addresses).to_pylist(), strict=True):
        record = without_nulls(row) if row.pop("network") else None
        if list(row) == ["value"]:
            record = row["value"]
        assert record == library.lookup(str(address)), address
    library.library.MMDB_close(library.handle)
    assert addresses


@pytest.fixture
def convert(run_cli, tmp_path):
    """Writes records, one for each of the first /24 networks, and converts them."""

    def run(*records, code=0):
        networks = [(number << 8, 120, mmdb.encode(each)) for number, each in enumerate(records)]
        mmdb.write(tmp_path / "in.mmdb", networks)
        done = run_cli("convert", "in.mmdb", "out.quire", "--force", code=code)
        return done.stderr if code else quire.open(tmp_path / "out.quire")

    return run


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_maxminds_own_files(run_cli, tmp_path, path):
    run_cli("convert", path, "out.quire")
    check_against_libmaxminddb(path, quire.open(tmp_path / "out.quire"))


def test_random_networks_come_once_and_indexed(run_cli, tmp_path, rng):
    networks = []
    for first, lengths in ((0, (108, 128)), (0x2003 << 112, (30, 128))):
        for number in range(300):
            bits = rng.randint(*lengths)
            size = 1 << 128 - bits
            first = (first // size + rng.randint(1, 2)) * size
            record = {
                "n": number % 70,
                "place": {"tags": ["x"] * (number % 3)},
                f"k{number % 2}": 0.5,
            }
            networks.append((first, bits, mmdb.encode(record)))
            first += size - 1
    mmdb.write(tmp_path / "in.mmdb", networks)
    run_cli("convert", "in.mmdb", "out.quire")
    source = quire.open(tmp_path / "out.quire")
    assert source.num_rows == len(networks)
    assert '"network":' in run_cli("inspect", "out.quire", "--json").stdout
    check_against_libmaxminddb(tmp_path / "in.mmdb", source)
    run_cli("convert", "in.mmdb", "out.parquet")


@pytest.mark.parametrize(
    ("values", "arrow_type", "expected"),
    [
        ([Typed(mmdb.UINT16, 1), 2**32 - 1], pa.uint32(), [1, 2**32 - 1]),
        ([-1, 2**32 - 1], pa.int64(), [-1, 2**32 - 1]),
        ([-1, Typed(mmdb.UINT64, 2**64 - 1)], pa.decimal128(38), [-1, Decimal(2**64 - 1)]),
        ([-1, Typed(mmdb.UINT128, 2**128 - 1)], pa.decimal256(39), [-1, Decimal(2**128 - 1)]),
        ([-3, 0.5], pa.float64(), [-3, 0.5]),
        (["é", b"\xff"], pa.binary(), ["é".encode(), b"\xff"]),
        ([[], [True]], pa.list_(pa.bool_()), [[], [True]]),
    ],
)
def test_types_widen_without_loss(convert, values, arrow_type, expected):
    column = convert(*({"x": value} for value in values)).read()["x"]
    assert (column.type, column.to_pylist()) == (arrow_type, expected)


def test_a_key_called_network_is_kept(convert):
    rows = convert({"network": "home"}).read().to_pylist()
    assert rows == [{"network": "0.0.0.0/24", "record_network": "home"}]


def test_what_cannot_be_typed_is_refused_by_name(convert, tmp_path):
    assert "a.b" in convert({"a": {"b": 1}}, {"a": {"b": "one"}}, code=1)
    assert "different keys" in convert(*({f"k{number}": 1} for number in range(2500)), code=1)
    assert "UTF8" in convert({"a": "\udcff"}, code=1)
    assert not (tmp_path / "out.quire").exists()


def test_damaged_files_are_refused(convert, run_cli, tmp_path):
    convert({"a": 1})
    whole = (tmp_path / "in.mmdb").read_bytes()
    loop = whole[:8] + struct.pack(">II", 1, 1) + whole[16:]
    for damaged in (b"", whole[: len(whole) // 2], loop, b"\xff" * 8 + whole[8:]):
        (tmp_path / "bad.mmdb").write_bytes(damaged)
        assert "bad.mmdb" in run_cli("convert", "bad.mmdb", "bad.quire", code=1).stderr
