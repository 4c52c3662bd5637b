"""Changing tables."""

from __future__ import annotations

import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, Unpack

from quire import _arrow, _native, _rows, _source
from quire._arguments import Names, Path, duration, location, names, predicate, whole
from quire._writer import WriteOptions, native_options

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Change:
    """One version of a table, and the change that made it."""

    version: int
    committed: bool
    """False if there was nothing to do, or for a dry run: `version` is then the newest."""
    operation: str
    time: datetime
    rows_added: int
    rows_deleted: int
    """Deleted, or replaced by key."""
    rows: int
    segments: int


@dataclass(frozen=True)
class Cleanup:
    """What a vacuum or purge removed, or would remove."""

    version: int
    versions_removed: int
    segments_rewritten: int
    files_removed: list[str]
    bytes_removed: int


@dataclass(frozen=True)
class TableInfo:
    """What a table remembers."""

    version: int
    schema: pa.Schema
    key: list[str]
    sort: list[str]
    index: list[str]
    """The columns with a value index."""
    text: list[str]
    network: list[str]
    producers: dict[str, int]
    """Each producer's highest sequence number."""


def _change(native: tuple[Any, ...]) -> Change:
    version, committed, operation, seconds, *counts, warning = native
    if warning:
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    return Change(version, committed, operation, datetime.fromtimestamp(seconds, UTC), *counts)


def _append_options(
    write: WriteOptions,
    key: Names | None = None,
    producer: str | None = None,
    sequence: int | None = None,
    replace: bool = False,
    merge: bool = True,
) -> _native.AppendOptions:
    return _native.AppendOptions(
        native_options(write), names(key) or [], producer or "", sequence, replace, merge
    )


class Table:
    """Changes the table at `path`, which the first append creates.

    Each change is one atomic, durable commit. Any number of threads and processes may change a
    table at once.
    """

    def __init__(self, path: Path) -> None:
        self.path = location(path)
        self._native = _native.open_table(self.path)

    def __repr__(self) -> str:
        return f"quire.Table({self.path!r})"

    def _repr_html_(self) -> str | None:
        return None if self._native.info() is None else self.open()._repr_html_()

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (self.path,)

    def open(self, version: int | None = None) -> _source.Source:
        """One version to read: by default, the newest."""
        return _source.open(self.path, version=version)

    def info(self) -> TableInfo | None:
        """None if the table has yet to be created."""
        native = self._native.info()
        if native is None:
            return None
        return TableInfo(native[0], _arrow.import_schema(native[1]), *native[2:])

    def history(self, limit: int | None = None) -> list[Change]:
        """The versions that can still be read, oldest first; only the last `limit`, if given."""
        return [_change(change) for change in self._native.history(whole("limit", limit))]

    def append(
        self,
        data: Any,
        *,
        key: Names | None = None,
        producer: str | None = None,
        sequence: int | None = None,
        replace: bool = False,
        merge: bool = True,
        **options: Unpack[WriteOptions],
    ) -> Change:
        """Adds rows, in any form that `quire.write` takes. Columns match by name.

        New rows replace those with the same `key`. The table remembers its key, sort and indexes.
        Nothing is added unless `sequence` is the `producer`'s highest so far. With `replace`, the
        new rows, columns and options take the place of all the old. Unless `merge` is false, small
        segments may merge afterwards.
        """
        native = _append_options(options, key, producer, sequence, replace, merge)
        with _rows.export_stream(data) as stream:
            return _change(self._native.append(stream, native))

    def write_segments(
        self,
        data: Any,
        *,
        key: Names | None = None,
        replace: bool = False,
        **options: Unpack[WriteOptions],
    ) -> bytes:
        """The first half of `append`, for a worker: returns a draft to send to `commit`."""
        native = _append_options(options, key, replace=replace)
        with _rows.export_stream(data) as stream:
            return self._native.write_segments(stream, native)

    def commit(
        self,
        drafts: Iterable[bytes],
        *,
        producer: str | None = None,
        sequence: int | None = None,
        replace: bool = False,
        merge: bool = True,
    ) -> Change:
        """The second half of `append`: adds the rows of all drafts, in order, as one version."""
        native = _append_options({}, None, producer, sequence, replace, merge)
        return _change(self._native.commit(list(drafts), native))

    def writer(
        self,
        *,
        key: Names | None = None,
        producer: str | None = None,
        commit_interval: timedelta | float = 5,
        commit_bytes: int = 64 << 20,
        **options: Unpack[WriteOptions],
    ) -> TableWriter:
        """Appends an endless stream, committing after so many seconds or bytes."""
        native = _append_options(options, key, producer)
        return TableWriter(self._native.writer(native, duration(commit_interval), commit_bytes))

    def delete(
        self, where: str, parameters: Sequence[Any] | None = None, *, dry_run: bool = False
    ) -> Change:
        """Deletes the rows for which the SQL predicate is true. Each `?` takes a parameter."""
        return _change(
            self._native.delete(predicate(where), _arrow.export_values(parameters), dry_run)
        )

    def alter(self, *, drop: Names = (), rename: Mapping[str, str] | None = None) -> Change:
        """Drops columns, then renames others, without rewriting anything."""
        return _change(self._native.alter(names(drop) or [], list((rename or {}).items())))

    def compact(
        self,
        *,
        drop_index: Names = (),
        segment_rows: int | None = None,
        **options: Unpack[WriteOptions],
    ) -> Change:
        """Rewrites the table in its sort order, without deleted rows.

        A `sort` replaces the table's, and indexes add to the table's.
        """
        dropped = names(drop_index) or []
        return _change(self._native.compact(native_options(options), dropped, segment_rows))

    def restore(self, version: int) -> Change:
        """Commits a new version with the rows, columns, options and producers of an earlier one."""
        return _change(self._native.restore(version))

    def vacuum(
        self, keep: timedelta | float = timedelta(days=7), *, dry_run: bool = False
    ) -> Cleanup:
        """Forgets the versions superseded more than `keep` (seconds) ago, and frees their space."""
        return Cleanup(*self._native.vacuum(duration(keep), dry_run))

    def purge(self) -> Cleanup:
        """Erases deleted rows and dropped columns from every file, and forgets all history."""
        return Cleanup(*self._native.purge())


class TableWriter:
    """Commits in the background. Leaving a `with` block commits what waits, even on an error."""

    def __init__(self, native: _native.TableWriter) -> None:
        self._native = native
        # The native destructor would wait with the GIL, which a commit needs to free buffers.
        weakref.finalize(self, native.flush)

    def write(self, data: Any, sequence: int | None = None) -> None:
        """Adds rows, which one commit will hold. If they are refused, the writer carries on.

        With a producer, they are skipped unless `sequence` is its highest so far.
        """
        with _rows.export_stream(_rows.detached(data)) as stream:
            self._native.write(stream, sequence)

    def flush(self) -> None:
        """Returns once all that was written is committed."""
        self._native.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
