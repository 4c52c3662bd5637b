"""Arrow types as the engines can take them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa


def retyped(kind: pa.DataType, change: Callable[[pa.DataType], pa.DataType]) -> pa.DataType:
    """The type with `change` applied at every depth, the inner types first."""
    import pyarrow as pa

    def inner(child: pa.Field) -> pa.Field:
        return child.with_type(retyped(child.type, change))

    if pa.types.is_map(kind):
        return change(pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted))
    children = [inner(kind.field(i)) for i in range(kind.num_fields)]
    if pa.types.is_dictionary(kind):
        kind = pa.dictionary(kind.index_type, retyped(kind.value_type, change), kind.ordered)
    elif all(child == kind.field(i) for i, child in enumerate(children)):
        pass
    elif pa.types.is_struct(kind):
        kind = pa.struct(children)
    elif hasattr(kind, "value_field"):
        kind = pa.list_(children[0], getattr(kind, "list_size", -1))
    return change(kind)


def retyped_stream(
    batches: pa.RecordBatchReader, change: Callable[[pa.DataType], pa.DataType]
) -> pa.RecordBatchReader:
    import pyarrow as pa

    schema = pa.schema(retyped(pa.struct(batches.schema), change))
    return batches if schema.equals(batches.schema) else batches.cast(schema)


def plain_decimal(kind: pa.DataType) -> pa.DataType:
    """A decimal as the engines can take it: in 128 bits or more, with no negative scale."""
    import pyarrow as pa

    if not pa.types.is_decimal(kind) or (kind.bit_width >= 128 and kind.scale >= 0):
        return kind
    digits = kind.precision - min(kind.scale, 0)
    return (pa.decimal128 if digits <= 38 else pa.decimal256)(digits, max(kind.scale, 0))


def plain_text(kind: pa.DataType) -> pa.DataType:
    """Strings and binary without views."""
    import pyarrow as pa

    if pa.types.is_string_view(kind):
        return pa.string()
    return pa.binary() if pa.types.is_binary_view(kind) else kind


def cast(array: pa.Array, kind: pa.DataType) -> pa.Array:
    """The array in a type that an engine has. Times are cut toward zero; nothing else is lost."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(array.type) and not pa.types.is_dictionary(kind):
        array = array.dictionary_decode()  # `cast` cannot, where the values are nested.
    return array.cast(options=pc.CastOptions(kind, allow_time_truncate=True))
