"""Writing single files."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from quire import _native, _rows
from quire._arguments import Names, Path, location, names

if TYPE_CHECKING:
    import pyarrow as pa


class WriteOptions(TypedDict, total=False):
    """How rows are stored. Columns go by name, or by a dotted path through structs and lists."""

    sort: Names | None
    """Orders the whole output, stably: `"ts"`, or `["host", "ts desc"]`."""
    index: Names | None
    """Columns that get a value index."""
    text: Names | None
    """Columns that get a full-text index."""
    network: Names | None
    """Columns of CIDR text that get a network index."""
    row_group_rows: int
    row_group_bytes: int
    """A row group ends at either bound. The writer's memory is a small multiple of the second."""
    blocklet_rows: int
    """At most 65,536."""


def native_options(options: WriteOptions, overwrite: bool = False) -> _native.WriteOptions:
    native = _native.WriteOptions()
    native.overwrite = overwrite
    values: dict[str, Any] = dict(options)
    for key, value in values.items():
        if key not in WriteOptions.__annotations__:
            raise TypeError(f"unexpected keyword argument {key!r}")
        if value is not None:
            setattr(native, key, names(value) if isinstance(getattr(native, key), list) else value)
    return native


def write(
    data: Any, path: Path, *, overwrite: bool = False, **options: Unpack[WriteOptions]
) -> None:
    """Writes `data` as one file, in bounded memory and on all cores.

    `data` is a pyarrow table, batch or reader, a pandas or Polars frame, a DuckDB result, anything
    else with `__arrow_c_stream__`, or an iterable of those; a dict of columns; or an iterable of
    dicts, each of which is a row. The file appears whole or not at all. `FileExistsError` is raised
    unless `overwrite` is set.
    """
    native = native_options(options, overwrite)
    with _rows.export_stream(data) as stream:
        _native.write(stream, location(path), native)


class FileWriter:
    """Writes one file piece by piece.

    Nothing appears at the path until `finish`, which a `with` block calls unless it raises.
    """

    def __init__(
        self,
        path: Path,
        schema: pa.Schema,
        *,
        overwrite: bool = False,
        **options: Unpack[WriteOptions],
    ) -> None:
        if not hasattr(schema, "__arrow_c_schema__"):
            raise TypeError(f"expected a pyarrow schema, not {type(schema).__name__}")
        self._lock = threading.RLock()
        self._has_finished = False
        self._native: _native.FileWriter | None = _native.open_writer(
            location(path), schema.__arrow_c_schema__(), native_options(options, overwrite)
        )

    def write(self, data: Any) -> None:
        """Adds rows with the schema's columns and types, in any form that `quire.write` takes.

        A failure abandons the file.
        """
        with self._lock:
            native = self._take()
            try:
                with _rows.export_stream(_rows.detached(data)) as stream:
                    native.write(stream)
                self._native = native
            finally:
                del native  # A traceback must not keep the partial file alive.

    def finish(self) -> None:
        """Flushes the file to disk and publishes it."""
        with self._lock:
            self._take().finish()
            self._has_finished = True

    def _take(self) -> _native.FileWriter:
        native, self._native = self._native, None
        if native is None:
            raise ValueError("the writer has finished or failed")
        return native

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._lock:
            if kind is None and not self._has_finished:
                self.finish()
            self._native = None
