"""Longest-prefix lookup against a plain search with `ipaddress`."""

import json
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

import pyarrow as pa
import pytest

import quire


def random_networks(rng, count):
    """Of both families, crowded into a few places so that they nest and repeat."""
    networks = []
    for _ in range(count):
        kind, bits = rng.choice([(IPv4Network, 32), (IPv6Network, 128)])
        place = rng.choice([0, 10 << bits - 8, 2**bits - 2**16])
        address = place | rng.getrandbits(16) << rng.choice([0, 0, bits - 24, bits // 2])
        length = rng.randint(0, bits) if rng.random() < 0.02 else rng.randint(bits - 9, bits)
        networks.append(kind((address, length), strict=False))
    return networks


def addresses_around(networks):
    for network in networks:
        first, last = int(network[0]), int(network[-1])
        for number in (first - 1, first, last, last + 1):
            if 0 <= number < 2**network.max_prefixlen:
                yield type(network[0])(number)


def longest_prefixes(rows, addresses):
    """The id of the first of the longest networks that hold each address."""
    ids = {}
    for number, network in rows:
        if network is not None:
            ids.setdefault((network.version, network.prefixlen, int(network[0])), number)
    for address in addresses:
        version, bits, value = address.version, address.max_prefixlen, int(address)
        keys = ((version, bits - free, value >> free << free) for free in range(bits + 1))
        yield next((ids[key] for key in keys if key in ids), None)


def table_of(rows):
    texts = pa.array([network and str(network) for _, network in rows], pa.string())
    return pa.table({"id": [number for number, _ in rows], "network": texts})


def ids(source, addresses, **options):
    return source.lookup(addresses, ["id"], **options)["id"].to_pylist()


@pytest.mark.parametrize("indexed", [["network"], []])
@pytest.mark.parametrize("row_group_rows", [2500, 10**6])
def test_the_longest_prefix_wins(stored, run_cli, rng, indexed, row_group_rows):
    networks = random_networks(rng, 14_000)
    rows = [(number, None if number % 50 == 0 else each) for number, each in enumerate(networks)]
    source = stored(
        table_of(rows), network=indexed, row_group_rows=row_group_rows, blocklet_rows=1000
    )
    addresses = list(addresses_around(rng.sample(networks, 1500)))
    expected = list(longest_prefixes(rows, addresses))
    assert ids(source, addresses) == expected
    assert [ids(source, [address])[0] for address in addresses[:12]] == expected[:12]
    run_cli("verify", source.path)


def test_a_deleted_network_gives_way(tmp_path, rng):
    rows = list(enumerate(random_networks(rng, 900)))
    table = quire.Table(tmp_path / "table")
    table.append(table_of(rows[:600]), network=["network"], row_group_rows=250)
    table.append(pa.table({"id": [-1]}))
    table.append(table_of(rows[600:]))
    addresses = list(addresses_around(network for _, network in rows))
    table.delete("id % 3 = 0")
    expected = list(longest_prefixes([row for row in rows if row[0] % 3], addresses))
    assert expected != list(longest_prefixes(rows, addresses))
    assert ids(quire.open(tmp_path / "table"), addresses) == expected
    table.compact()
    assert ids(quire.open(tmp_path / "table"), addresses) == expected


def test_families_stay_apart_but_mapped_addresses_are_ipv4(stored):
    networks = ["::/0", "10.0.0.0/8", "::ffff:10.1.0.0/112", "10.1.1.1", "::1"]
    source = stored({"id": range(5), "network": networks})
    addresses = ["11.0.0.1", "::ffff:10.0.0.1", "10.1.0.0", "10.1.1.1", "::1", "::10.0.0.1", None]
    assert ids(source, addresses) == [None, 1, 2, 3, 4, 0, None]


@pytest.mark.parametrize("indexed", [["route.cidr"], []])
def test_any_column_and_any_types(stored, indexed):
    data = pa.table(
        {
            "route": [None, {"cidr": None}, {"cidr": "10.0.0.0/8"}],
            "tags": [["a"], [], ["b", None]],
            "kind": pa.array(["x", "y", "z"]).dictionary_encode(),
            "runs": pa.RunEndEncodedArray.from_arrays([3], ["r"]),
            "view": pa.array(["p", "q", "r"], pa.string_view()),
        }
    )
    source = stored(data, network=indexed)
    options = {} if indexed else {"column": "route.cidr"}
    hit, miss = data.to_pylist()[2], dict.fromkeys(data.column_names)
    for addresses, expected in [
        (pa.chunked_array([["9.9.9.9"], ["10.0.0.1", "10.2.2.2"]]), [miss, hit, hit]),
        (pa.array(["::2"], pa.string_view()), [miss]),
        (pa.array(["10.0.0.1"]).dictionary_encode(), [hit]),
        ([], []),
    ]:
        found = source.lookup(addresses, **options)
        found.validate(full=True)
        assert found.to_pylist() == expected


def test_an_empty_file_matches_nothing(stored):
    source = stored(table_of([]), network=["network"])
    assert source.lookup(["::1"]).to_pylist() == [{"id": None, "network": None}]


@pytest.mark.parametrize("text", ["", "10.0.0", "10.0.0.256", "010.0.0.1", "::1::", "1.1.1.1/32"])
def test_a_malformed_address_is_quoted(stored, text):
    with pytest.raises(ValueError, match=f'"{text}" is not an IPv4 or IPv6 address'):
        stored({"network": ["0.0.0.0/0"]}).lookup(["1.1.1.1", text])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("10.0.0/8", "such as"),
        ("10.0.0.0/33", "from 0 to 32"),
        ("::/129", "from 0 to 128"),
        ("::/", "from 0 to 128"),
        ("::/-0", "from 0 to 128"),
        ("10.1.2.3/8", "unlike 10.0.0.0/8"),
    ],
)
def test_a_malformed_network_is_quoted_with_or_without_an_index(stored, text, cause):
    message = f"column 'network'.*\"{text}\" is not a network.*{cause}"
    with pytest.raises(ValueError, match=message):
        stored({"network": ["::/0", text]}, network=["network"])
    with pytest.raises(ValueError, match=message):
        stored({"network": ["::/0", text]}).lookup(["::1"])


def test_the_column_must_be_clear(stored):
    data = {"id": [7], "a": ["::/0"], "b": ["0.0.0.0/0"]}
    with pytest.raises(ValueError, match="neither a network index nor a column called 'network'"):
        stored(data).lookup(["::1"])
    both = stored(data, network=["a", "b"])
    with pytest.raises(ValueError, match="the columns a and b: name one"):
        both.lookup(["::1"])
    assert ids(both, [ip_address("::1")], column="a") == [7]
    with pytest.raises(TypeError, match="'id' holds int64"):
        both.lookup(["::1"], column="id")
    with pytest.raises(TypeError, match="must be text"):
        both.lookup(pa.array([1]), column="a")
    with pytest.raises(TypeError, match="expected a list"):
        both.lookup("::1", column="a")


def test_the_command_prints_a_row_for_each_address(stored, run_cli):
    path = stored(table_of([(1, ip_network("10.0.0.0/8")), (2, ip_network("::/0"))])).path
    arguments = ["::5", "-", "--columns", "id", "--format", "jsonl"]
    done = run_cli("lookup", path, *arguments, input="10.0.0.1\r\n\n 11.0.0.1\n")
    assert [json.loads(line)["id"] for line in done.stdout.splitlines()] == [2, 1, None]
    assert '"ten"' in run_cli("lookup", path, "ten", code=1).stderr
    run_cli("lookup", path, code=2)
