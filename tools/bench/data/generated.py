"""Seeded data in shapes that the corpus lacks."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator, default_rng
from numpy.typing import NDArray


def skewed(random: Generator, kinds: int, count: int) -> NDArray[np.int64]:
    """Numbers below `kinds`, each about as likely as its reciprocal."""
    return np.asarray((kinds + 1) ** random.random(count), np.int64) - 1


def labels(random: Generator, prefix: str, kinds: int, count: int) -> pa.Array:
    return pa.array([f"{prefix}{i}" for i in range(kinds)]).take(skewed(random, kinds, count))


def mostly_null(random: Generator, values: pa.Array, share_present: float) -> pa.Array:
    return pc.if_else(random.random(len(values)) < share_present, values, None)


def records(**fields: object) -> pa.Array:
    return pa.RecordBatch.from_pydict(fields).to_struct_array()


def list_ends(random: Generator, mean_length: float, count: int) -> NDArray[np.int32]:
    return np.append(0, random.poisson(mean_length, count).cumsum()).astype(np.int32)


def span_events(random: Generator, spans: int) -> pa.Array:
    ends = list_ends(random, 0.6, spans)
    field_ends = list_ends(random, 2, ends[-1])
    fields = records(
        key=labels(random, "measure.", 30, field_ends[-1]),
        value=random.lognormal(3, 1, field_ends[-1]).round(2),
    )
    events = records(
        name=labels(random, "event.", 40, ends[-1]),
        offset_us=skewed(random, 100_000, ends[-1]),
        fields=pa.ListArray.from_arrays(field_ends, fields),
    )
    return pa.ListArray.from_arrays(ends, events)


def spans(random: Generator, count: int) -> pa.Array:
    tag_ends = list_ends(random, 3, count)
    tags = records(
        key=labels(random, "tag.", 50, tag_ends[-1]),
        value=labels(random, "value-", 20_000, tag_ends[-1]),
    )
    return records(
        id=random.integers(0, 2**63, count),
        name=labels(random, "operation/", 300, count),
        duration_us=random.lognormal(7, 1.5, count).astype(np.int64),
        error=mostly_null(random, labels(random, "failed with code ", 20, count), 0.02),
        tags=pa.ListArray.from_arrays(tag_ends, tags),
        events=span_events(random, count),
    )


def traces(rows: int = 300_000) -> pa.Table:
    random = default_rng(1)
    ends = list_ends(random, 8, rows)
    origin = records(
        service=labels(random, "service-", 60, rows), region=labels(random, "region-", 9, rows)
    )
    columns = {
        "id": [random.bytes(16).hex() for _ in range(rows)],
        "ts": np.datetime64("2026-01-01", "us") + random.integers(0, 9000, rows).cumsum(),
        "origin": origin,
        "spans": pa.ListArray.from_arrays(ends, spans(random, ends[-1])),
    }
    return pa.table(columns)


def embeddings(rows: int = 100_000, dimensions: int = 384) -> pa.Table:
    random = default_rng(2)
    topics = skewed(random, 500, rows)
    vectors = random.standard_normal((500, dimensions), np.float32)[topics]
    vectors += random.standard_normal((rows, dimensions), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), dimensions)
    return pa.table({"id": np.arange(rows), "topic": topics, "vector": column})


def blobs(rows: int = 1500) -> pa.Table:
    random = default_rng(3)
    sizes = random.lognormal(11, 1, rows).astype(np.int64)
    content = [random.bytes(size) for size in sizes]
    return pa.table(
        {"id": np.arange(rows), "kind": labels(random, "kind-", 8, rows), "content": content}
    )


def mixed_column(random: Generator, position: int, rows: int) -> pa.Array:
    """Whole numbers, prices and labels in turn."""
    kinds = int(random.choice([5, 100, 5000]))
    if position % 3 == 0:
        return pa.array(skewed(random, kinds, rows))
    if position % 3 == 1:
        return pa.array(random.lognormal(3, 1, rows).round(2))
    return labels(random, f"label-{position}-", min(kinds, rows // 4), rows)


def sparse(rows: int = 1_000_000) -> pa.Table:
    random = default_rng(4)
    shares = np.geomspace(0.1, 0.0001, 45)
    columns = {
        f"c{i}": mostly_null(random, mixed_column(random, i, rows), share)
        for i, share in enumerate(shares)
    }
    return pa.table({"id": np.arange(rows), **columns})


def wide(rows: int = 1000) -> pa.Table:
    random = default_rng(5)
    return pa.table({f"c{i}": mixed_column(random, i, rows) for i in range(10_000)})
