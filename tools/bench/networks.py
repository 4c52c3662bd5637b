"""Address lookups beside libmaxminddb. Both are timed in C++, by bench_networks."""

import json
import os
import random
import socket
import subprocess
from functools import partial
from pathlib import Path

from tools.bench import mmdb_writer
from tools.bench.harness import Bench, Table, mb, ms, ratio

NETWORKS = 1_000_000
ADDRESSES = 1_000_000
RECORDS = 50_000


def make_record(rng: random.Random, number: int) -> bytes:
    country = int(250 ** rng.random())
    return mmdb_writer.encode(
        {
            "city": {"geoname_id": number, "names": {"en": f"City {number}"}},
            "country": {
                "iso_code": chr(65 + country // 26) + chr(65 + country % 26),
                "names": {"en": f"Country {country}"},
            },
            "location": {
                "latitude": round(rng.uniform(-60, 70), 4),
                "longitude": round(rng.uniform(-180, 180), 4),
            },
        }
    )


def generate(database: Path, addresses: Path) -> None:
    rng = random.Random(1)
    records = [make_record(rng, number) for number in range(RECORDS)]
    networks: list[tuple[int, int, bytes]] = []
    for share, first, lengths in ((0.8, 1 << 24, (117, 124)), (0.2, 0x2400 << 112, (32, 48))):
        for _ in range(int(share * NETWORKS)):
            bits = rng.randint(*lengths)
            size = 1 << 128 - bits
            first = (first + size - 1) // size * size
            networks.append((first, bits, rng.choice(records)))
            first += size
    mmdb_writer.write(database, networks)
    lines = []
    for first, bits, _ in rng.choices(networks, k=ADDRESSES):
        address = first + rng.getrandbits(128 - bits)
        family, size = (socket.AF_INET, 4) if address < 2**32 else (socket.AF_INET6, 16)
        lines.append(socket.inet_ntop(family, address.to_bytes(size)))
    addresses.write_text("\n".join(lines) + "\n")


def run(bench: Bench) -> None:
    database, file = bench.path("geo.mmdb"), bench.path("geo.quire")
    addresses = bench.once(bench.path("addresses.txt"), partial(generate, database))
    bench.quire("convert", database, file, "--force")
    table = Table(
        "Longest-prefix lookup",
        f"The country code of {ADDRESSES:,} addresses, given as text in random order, in a generated"
        f" database of {NETWORKS:,} networks, a fifth of them IPv6. libmaxminddb is called through"
        " its C API with `inet_pton` and `MMDB_lookup_sockaddr`, on as many threads as Quire has,"
        " and the answers are compared. One address a call is what libmaxminddb is made for, and"
        f" Quire is not. The files take {mb(file.stat().st_size)} MB in Quire, index included, and"
        f" {mb(database.stat().st_size)} MB as MaxMind DB.",
        ["Lookups", "Quire, ms", "libmaxminddb, ms", "Ratio"],
    )
    cores = len(os.sched_getaffinity(0))
    for name, threads, count, batch in (
        ("1,000,000 in one call, 1 thread", 1, ADDRESSES, ADDRESSES),
        (f"1,000,000 in one call, {cores} threads", cores, ADDRESSES, ADDRESSES),
        ("1,000 in a call each", 1, 1000, 1),
    ):
        command = [bench.build / "bench_networks", database, file, addresses, threads, count, batch]
        ours, theirs = json.loads(subprocess.check_output([str(part) for part in command]))
        table.rows.append([name, ms(ours), ms(theirs), ratio(theirs / ours)])
    bench.record(table)
