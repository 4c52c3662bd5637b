"""The specification, the golden files and the library agree.

The decoder knows only spec/. It reads each golden file, and the same rows freshly written.
"""

import copy
import functools
import ipaddress
import random
import re
import shutil
import struct
from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from pathlib import Path

import pyarrow as pa
import pytest
from decoder import network_index, numbers, sort, strings, table, text_index, value_index
from decoder.cursor import Cursor, signed
from decoder.file import File, key
from make_golden import GOLDEN, WRITERS, events
from xxhash import xxh3_64_intdigest

import quire

SPEC = Path(__file__).parents[2] / "spec"
FILES = [name for name in WRITERS if name.endswith(".quire")]
TABLES = [name for name in WRITERS if name not in FILES]
INDEXED = ["indexed.quire", "long_indexes.quire", "table"]
VALUE, TEXT, NETWORK = range(3)


def expected(name):
    return pa.ipc.open_file((GOLDEN / name).with_suffix(".arrow")).read_all()


@functools.cache
def decoded(path):
    return File(path.read_bytes())


def segments(path):
    """A file, or those of a table."""
    found = [decoded(file) for file in ([path] if path.is_file() else sorted(path.glob("*.quire")))]
    assert found
    return found


@pytest.fixture(scope="module", params=["golden", "fresh"])
def directory(request, tmp_path_factory):
    if request.param == "golden":
        return GOLDEN
    fresh = tmp_path_factory.mktemp("fresh")
    for name, write in WRITERS.items():
        write(fresh / name)
    return fresh


def assert_same(rows, wanted):
    """Arrow's equality takes -0.0 for 0.0 and no NaN for itself, so floats compare as bits."""
    rows.validate(full=True)
    assert rows.schema.equals(wanted.schema, check_metadata=True)
    for name in wanted.column_names:
        pair = rows[name], wanted[name]
        if pa.types.is_floating(kind := pair[0].type):
            pair = [column.combine_chunks().view(f"uint{kind.bit_width}") for column in pair]
        assert pair[0].equals(pair[1]), name


def read_index(file, group, index):
    if index.kind == TEXT:
        return text_index.read(file, index, sum(group.blocklet_rows))
    return {VALUE: value_index, NETWORK: network_index}[index.kind].read(file, index)


def indexes(file, kind):
    """For each index of a kind: its contents, its chunk, and the row and value of each slot."""
    for number, group in enumerate(file.footer.row_groups):
        for index in group.indexes:
            if index.kind == kind:
                chunk = file.columns[index.column].chunks[index.leaf][number]
                rows = accumulate(slot.repetition == 0 for slot in chunk.slots)
                slots = [(row - 1, slot.value) for row, slot in zip(rows, chunk.slots, strict=True)]
                yield read_index(file, group, index), chunk, slots


def all_indexes(path, kind):
    """Those of a file or a table, which has some in every row group."""
    found = []
    for file in segments(path):
        assert all(kind in [i.kind for i in group.indexes] for group in file.footer.row_groups)
        found += indexes(file, kind)
    return found


def test_every_golden_file_is_tested():
    names = {name for writer in WRITERS for name in (writer, Path(writer).stem + ".arrow")}
    assert {path.name for path in GOLDEN.iterdir()} == names


@pytest.mark.parametrize("name", FILES)
def test_decoder_gives_the_rows(directory, name):
    assert_same(decoded(directory / name).to_arrow(), expected(name))


@pytest.mark.parametrize("name", WRITERS)
def test_checked_blocks_cover_every_byte(directory, name):
    for file in segments(directory / name):
        for group in file.footer.row_groups:
            for index in group.indexes:
                read_index(file, group, index)
        blocks = sorted(file.blocks)
        starts, ends = [at for at, _ in blocks], [at + size for at, size in blocks]
        assert [*starts, len(file.data) - 16] == [8, *ends]


def test_decoder_notices_a_flipped_bit():
    data = bytearray((GOLDEN / "strings.quire").read_bytes())
    data[20] ^= 1
    with pytest.raises(AssertionError, match="wrong checksum"):
        File(bytes(data))


def values_of(slots):
    return [slot.value for slot in slots if slot.value is not None]


def assert_statistics(statistics, leaf, slots):
    values = values_of(slots)
    assert (statistics.values, statistics.nulls) == (len(values), len(slots) - len(values))
    if not values or leaf.stored == "nothing":
        return
    keys = [key(leaf, value) for value in values]
    if leaf.stored == "bytes":
        assert (statistics.min_bytes or b"") == min(keys)[:64]
        assert (statistics.max_bytes or b"") == max(keys)[:64]
    else:
        assert (statistics.min_key, statistics.max_key) == (min(keys), max(keys))
    if leaf.stored in ("signed", "unsigned"):
        total = sum(signed(v, leaf.width) if leaf.stored == "signed" else v for v in values)
        assert (statistics.sum_high << 64) + statistics.sum_low == total


def assert_bounds(page):
    if page.encoding is None:
        return
    keys = [key(page.leaf, value) for value in values_of(page.slots)]
    if page.leaf.stored == "bytes":
        assert page.lower <= min(keys) and max(keys)[:64] <= page.upper
    else:
        assert (page.lower, page.upper) == (min(keys), max(keys))


@pytest.mark.parametrize("name", FILES)
def test_statistics_describe_the_values(directory, name):
    file = decoded(directory / name)
    for chunks in (chunks for column in file.columns for chunks in column.chunks):
        for chunk, group in zip(chunks, file.footer.row_groups, strict=True):
            assert_statistics(chunk.statistics, chunk.leaf, chunk.slots)
            keys = [key(chunk.leaf, entry) for entry in chunk.dictionary]
            assert keys == sorted(keys) and len(set(chunk.dictionary)) == len(keys)
            for page in chunk.pages + chunk.dictionary_pages:
                assert_bounds(page)
            if chunk.stream is None:
                page_ends = set(accumulate(page.rows for page in chunk.pages))
                assert page_ends >= set(accumulate(group.blocklet_rows))
                assert max(page_ends) == sum(group.blocklet_rows)
    for stream in (stream for streams in file.streams for stream in streams):
        for page in stream.pages:
            assert_bounds(page)


@pytest.mark.parametrize("name", ["indexed.quire", "order.quire"])
def test_recorded_order_holds(directory, name):
    file = decoded(directory / name)
    keys = sort.keys(file)
    assert len(set(keys)) > 100 and keys == sorted(keys)


@pytest.mark.parametrize("name", INDEXED)
def test_value_indexes_agree_with_their_columns(directory, name):
    for (nulls, entries), chunk, slots in all_indexes(directory / name, VALUE):
        codes = {entry: code for code, entry in enumerate(chunk.dictionary)}
        rows = defaultdict(set)
        for row, value in slots:
            rows[None if value is None else codes[value] if codes else key(chunk.leaf, value)].add(
                row
            )
        assert nulls == sorted(rows.pop(None, []))
        assert all(a[0] < b[0] for a, b in pairwise(entries))
        for (stored, listed), whole in zip(entries, sorted(rows), strict=True):
            assert whole.startswith(stored) if isinstance(whole, bytes) else whole == stored
            assert listed == sorted(rows[whole])


def postings(chunk, slots):
    """What a text index should hold. The goldens' text lies in no struct."""
    lengths, ends = Counter(), Counter()
    terms = defaultdict(lambda: defaultdict(list))
    for (row, text), slot in zip(slots, chunk.slots, strict=True):
        if slot.definition == 0:
            terms[b""][row].append(0)
        elif text is not None:
            ends[row] += lengths[row] > 0
            for token in text_index.tokens(text):
                terms[token][row].append(ends[row])
                ends[row] += 1
                lengths[row] += 1
    return [lengths[row] for row in range(slots[-1][0] + 1)], terms


@pytest.mark.parametrize("name", [*INDEXED, "terms.quire"])
def test_text_indexes_agree_with_their_columns(directory, name):
    for contents, chunk, slots in all_indexes(directory / name, TEXT):
        assert contents == postings(chunk, slots)


def network_entry(row, text):
    network = ipaddress.ip_network(text.decode())
    if network.version == 4:
        return 0xFFFF << 32 | int(network.network_address), 96 + network.prefixlen, row
    return int(network.network_address), network.prefixlen, row


@pytest.mark.parametrize("name", INDEXED)
def test_network_indexes_agree_with_their_columns(directory, name):
    for entries, _, slots in all_indexes(directory / name, NETWORK):
        assert entries == sorted(network_entry(row, text) for row, text in slots if text)


@pytest.mark.parametrize("name", TABLES)
def test_decoder_gives_the_rows_of_a_table(directory, name):
    assert_same(table.read(directory / name), expected(name))


def test_manifests_record_the_history(directory):
    path = directory / "table"
    manifests = [table.manifest(path, version) for version in (1, 2, 3, 4)]
    changes = [(m.operation, m.rows_added, m.rows_deleted) for m in manifests]
    assert changes == [
        (b"upsert", 60, 0),
        (b"upsert", 30, 10),
        (b"delete", 0, 12),
        (b"alter", 0, 0),
    ]
    assert [m.parent_id for m in manifests] == [0, *(m.commit_id for m in manifests[:-1])]
    newest = manifests[-1]
    assert (newest.column_ids, newest.next_column_id) == ([0, 1, 3, 4, 5, 6], 7)
    assert [(p.name, p.sequence) for p in newest.producers] == [(b"golden", 1)]
    order = [(role.column_id, role.suffix) for role in newest.roles if role.role == 0]
    assert order == [(1, b""), (0, b" desc")]
    for segment in newest.segments:
        columns = table.segment_file(path, segment).columns
        assert segment.statistics
        for entry in segment.statistics:
            ((chunk,),) = columns[segment.column_ids.index(entry.column_id)].chunks
            assert_statistics(entry.statistics, chunk.leaf, chunk.slots)


def test_a_layout_is_the_hash_of_the_roles(tmp_path):
    path = tmp_path / "table"
    WRITERS["table"](path)
    first = table.manifest(path, 1)
    (segment,) = first.segments
    (group,) = table.segment_file(path, segment).footer.row_groups
    roots = [Cursor(index.root) for index in group.indexes if index.kind == TEXT]
    versions = max(root.take(1) + root.sized() for root in roots)
    parts = [
        struct.pack("<BI", role.role, role.column_id)
        + role.suffix
        + b"\0"
        + versions * (role.role == 2)
        for role in first.roles
        if role.role != 4
    ]
    assert segment.layout == xxh3_64_intdigest(b"".join(parts))


def test_a_copy_takes_few_of_the_numbers_that_it_skips_and_records_its_fork(directory):
    path = directory / "failed_over"
    sizes = {int(file.stem): file.stat().st_size for file in (path / "_versions").iterdir()}
    assert sorted(number for number, size in sizes.items() if size == 0) == [1, 2, 4, 8, 12]
    copied, own = (table.manifest(path, version) for version in (14, 15))
    assert (copied.is_copy, own.is_copy) == (True, False)
    forks = [(fork.after_version, fork.parent_id, fork.commit_id) for fork in own.forks]
    assert forks == [(14, copied.commit_id, own.commit_id)]


def test_goldens_keep_deletes_in_both_places():
    assert table.manifest(GOLDEN / "table", 3).segments[0].deletes
    assert table.manifest(GOLDEN / "widened", 2).segments[0].deletes_file


def test_goldens_use_every_encoding(monkeypatch):
    unused = set()

    def noting(label, decode):
        def noted(*arguments):
            unused.discard(label)
            return decode(*arguments)

        unused.add(label)
        return noted

    for module, page in ((numbers, "numbers.md"), (strings, "strings.md")):
        cells = re.findall(r"^\| [\d, ]+ \|(.*?)\|", (SPEC / page).read_text(), re.MULTILINE)
        assert re.findall("`(.*?)`", "".join(cells)) == list(module.ENCODINGS)
        for name, decode in module.ENCODINGS.items():
            monkeypatch.setitem(module.ENCODINGS, name, noting((page, name), decode))
    for name in FILES:
        if unused:
            File((GOLDEN / name).read_bytes())
    assert not unused
    assert decoded(GOLDEN / "shared.quire").streams[0]


def test_goldens_use_every_form_of_coded_tops(monkeypatch):
    calls = []

    def note(name):
        decode = getattr(numbers, name)

        def noted(cursor, *arguments):
            calls.append((name, copy.copy(cursor).rest()[:1]))
            return decode(cursor, *arguments)

        monkeypatch.setattr(numbers, name, noted)

    for name in ("places", "packed_bits", "coded_tops"):
        note(name)
    for name in ("sequences.quire", "extremes.quire"):
        File((GOLDEN / name).read_bytes())
    tops = [i for i, (name, _) in enumerate(calls) if name == "coded_tops"]
    assert {calls[i][1][0] >> 4 for i in tops} == {0, 1, 2, 3}
    # Only the highs lie between the places of patches and the tops.
    assert {calls[i - 2] for i in tops} >= {("places", b"\0"), ("places", b"\1")}


def examples(page):
    """The bytes of each example on a page, without the remarks beside them."""
    blocks = (SPEC / page).read_text().split("```")[1::2]
    lines = (re.findall(r"^(?:[0-9A-F]{2}\b *)+", block, re.MULTILINE) for block in blocks)
    return [bytes.fromhex(" ".join(found)) for found in lines]


def test_examples_of_numbers_decode():
    integers = [[100, 130, 110, 120], [7, 8, 1007, 7, 8], [10, 13, 16, 19], [5, 5, 5, 6, 6, 6]]
    doubles = [[0.5, float("nan"), 1.5], [1.0, -2.0, 1.0]]
    wanted = [(values, 4) for values in integers]
    wanted.insert(2, ([0, 1, 0, 7, 0, 4], 1))
    wanted += [(pa.array(values).view("uint64").to_pylist(), 8) for values in doubles]
    for data, (values, width) in zip(examples("numbers.md"), wanted, strict=True):
        assert numbers.decode(data, len(values), width) == values


def test_examples_of_strings_decode():
    pages = examples("strings.md")
    shared = strings.shared_table(pages.pop(3))
    wanted = [
        [b"ab", b"cd"],
        [b"usr/lib", b"usr/libexec", b"usr/local"],
        [bytes.fromhex("80 00 00 00 00 00 00 01 2C")],
        [b"GET /index", b"GET /b/a"],
        [b"id-1f0", b"id-a07"],
        [b"a"] * 3 + [b"b"] * 3,
    ]
    for data, values in zip(pages, wanted, strict=True):
        assert strings.decode(data, len(values), sum(map(len, values)), shared) == values


@pytest.mark.parametrize("name", WRITERS)
def test_library_reads_and_verifies(name, run_cli):
    assert_same(quire.open(GOLDEN / name).read(), expected(name))
    run_cli("verify", GOLDEN / name)


@pytest.mark.parametrize(
    ("name", "where", "index", "keep"),
    [
        ("indexed", "id = 77", "value index on id", lambda row: row["id"] == 77),
        ("indexed", "host = 'web-1'", None, lambda row: row["host"] == "web-1"),
        ("indexed", "trace < '02'", "value index on trace", lambda row: row["trace"] < "02"),
        (
            "indexed",
            "list_contains(tags, 'disk')",
            "value index on tags",
            lambda row: "disk" in row["tags"],
        ),
        (
            "indexed",
            "match(message, 'job7')",
            None,  # Its text is not ASCII, so only one version of Unicode may use the index.
            lambda row: (row["message"] or "").endswith(" job7"),
        ),
        ("table", "id < 3", "value index on id", lambda row: row["id"] < 3),
        (
            "table",
            "list_contains(tags, 'disk')",
            "value index on tags",
            lambda row: "disk" in row["tags"],
        ),
        (
            "table",
            "match(message, 'job15')",
            None,
            lambda row: (row["message"] or "").endswith(" job15"),
        ),
        (
            "table",
            "match(machine, '3')",
            "text index on machine",
            lambda row: row["machine"] == "web-3",
        ),
        ("long_indexes", "id = 8500", "value index on id", lambda row: row["id"] == 8500),
        ("long_indexes", "half = 0.5", None, lambda row: row["half"] == 0.5),
        (
            "long_indexes",
            """match(message, '"again again"')""",
            "text index on message",
            lambda row: row["id"] % 3 == 2,
        ),
    ],
)
def test_library_filters_through_each_index(name, where, index, keep):
    source = quire.open(GOLDEN / (name if name in TABLES else f"{name}.quire"))
    wanted = list(filter(keep, expected(name).to_pylist()))
    assert wanted and source.read(where=where).to_pylist() == wanted
    if index:
        assert index in source.explain(f"SELECT * FROM t WHERE {where}")


def test_library_searches():
    hits = quire.open(GOLDEN / "long_indexes.quire").search("again job3", limit=20)
    shorter, longer = range(61, 80, 3), range(62, 80, 3)
    assert hits["id"].to_pylist() == [*shorter, *longer]


def test_library_looks_up_networks():
    found = quire.open(GOLDEN / "long_indexes.quire").lookup(["10.36.1.9", "10.99.0.1", "11.0.0.1"])
    assert found["network"].to_pylist() == ["10.36.1.0/24", "10.0.0.0/8", None]
    found = quire.open(GOLDEN / "indexed.quire").lookup(["fd00:15::1", "10.8.0.1", "fd00:16::1"])
    assert found["id"].to_pylist() == [15, 8, None]
    # Row 14 is deleted, and the second segment has replaced row 55.
    found = quire.open(GOLDEN / "table").lookup(["10.13.0.1", "10.14.0.1", "fd00:55::1"])
    assert found.select(["id", "added"]).to_pydict() == {
        "id": [13, None, 55],
        "added": [None, None, 1.5],
    }


@pytest.mark.parametrize(
    ("name", "sizes"), [("table", [60, 80, 68, 68]), ("widened", [1200, 600, 601])]
)
def test_library_reads_every_version(name, sizes):
    for version, size in enumerate(sizes, 1):
        rows = table.read(GOLDEN / name, version)
        assert len(rows) == size
        assert_same(quire.open(GOLDEN / name, version).read(), rows)


@pytest.mark.parametrize("name", TABLES)
def test_library_copies_and_purges_a_table(name, tmp_path):
    quire.sync(GOLDEN / name, tmp_path)
    assert_same(table.read(tmp_path), expected(name))
    quire.Table(tmp_path).purge()
    assert_same(table.read(tmp_path), expected(name))


def test_library_changes_a_table(tmp_path, run_cli):
    path = shutil.copytree(GOLDEN / "table", tmp_path / "table")
    target = quire.Table(path)
    new = pa.table(events(random.Random(2), 75, 10)).drop_columns("trace")
    new = new.rename_columns({"host": "machine"})
    assert not target.append(new, producer="golden", sequence=1).committed
    change = target.append(new, producer="golden", sequence=2)
    assert (change.version, change.rows_added, change.rows_deleted) == (5, 10, 4)
    target.delete("match(message, 'job3')")
    rows = {row["id"]: row for row in expected("table").to_pylist()}
    rows |= {row["id"]: row | {"added": None} for row in new.to_pylist()}
    wanted = [row for _, row in sorted(rows.items()) if row["id"] % 40 != 3]
    for then in (target.compact, lambda: target.restore(4)):
        for found in (target.open().read(), table.read(path)):
            assert found.sort_by("id").to_pylist() == wanted
        run_cli("verify", path)
        then()
    assert_same(target.open().read(), expected("table"))
