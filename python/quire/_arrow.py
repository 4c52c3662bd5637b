"""Python objects to and from the capsules of the Arrow C interfaces.

pyarrow is imported on first use, which keeps `import quire` quick.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


class _Exported:
    """Offers one capsule, of either kind, to whichever library asks."""

    __slots__ = ("_capsule",)

    def __init__(self, capsule: object) -> None:
        self._capsule = capsule

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._capsule

    def __arrow_c_schema__(self) -> object:
        return self._capsule


def import_stream(capsule: object) -> pa.RecordBatchReader:
    import pyarrow as pa

    return pa.RecordBatchReader.from_stream(_Exported(capsule))


def import_table(capsule: object) -> pa.Table:
    return import_stream(capsule).read_all()


def import_schema(capsule: object) -> pa.Schema:
    import pyarrow as pa

    return pa.schema(_Exported(capsule))


def export_values(values: Sequence[Any] | None) -> object:
    """Parameters as a stream of one row, or None if there are none."""
    if isinstance(values, str | bytes | Mapping | set | frozenset) or not isinstance(
        values, Sized | None
    ):
        raise TypeError("parameters must be a list or tuple of values")
    if values is None or len(values) == 0:
        return None
    import pyarrow as pa

    columns = [pa.repeat(_scalar(value), 1) for value in values]
    return pa.table(columns, names=[""] * len(columns)).__arrow_c_stream__()


def export_texts(texts: Any) -> object:
    """An array, or any values as their `str`, as a stream of one batch with one column."""
    import pyarrow as pa

    if isinstance(texts, str | bytes):
        raise TypeError(f"expected a list, such as [{texts!r}]")
    if hasattr(texts, "__arrow_c_stream__") or isinstance(texts, pa.Array):
        chunks = pa.chunked_array([texts] if isinstance(texts, pa.Array) else texts)
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
    else:
        array = pa.array([None if text is None else str(text) for text in texts], pa.large_string())
    return pa.record_batch([array], names=[""]).__arrow_c_stream__()


def _scalar(value: Any) -> pa.Scalar:
    import decimal

    import pyarrow as pa

    if isinstance(value, pa.Scalar):
        return value
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        fits_unsigned = 0 <= value < 2**64
        return pa.scalar(value, pa.uint64()) if fits_unsigned else pa.scalar(decimal.Decimal(value))
    if hasattr(value, "__array__") and getattr(value, "ndim", None) == 0:
        return pa.array(value.reshape(1))[0]  # pyarrow takes some NumPy types only in arrays.
    if "pandas" in sys.modules and any(
        value is missing for missing in (sys.modules["pandas"].NaT, sys.modules["pandas"].NA)
    ):
        return pa.scalar(None)
    if getattr(value, "nanosecond", 0):
        # pyarrow would cut a pandas timestamp to microseconds.
        return pa.scalar(value, pa.timestamp("ns", value.tzinfo))
    return pa.scalar(value)
