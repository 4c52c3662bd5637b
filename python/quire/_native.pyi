"""The extension module. Arrow data crosses as capsules, which are typed as `object`."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, TypeAlias

__version__: str

class Source:
    @property
    def version(self) -> int | None: ...
    @property
    def num_rows(self) -> int: ...
    def schema(self) -> object: ...
    def row_groups(self) -> list[tuple[int, int]]: ...
    def fingerprint(self) -> int: ...
    def scan(
        self,
        columns: Sequence[str] | None,
        where: str,
        parameters: object,
        limit: int | None,
        strings: str | None,
        row_group: tuple[int, int] | None,
        at_once: bool,
        /,
    ) -> object: ...
    def take(
        self, rows: Sequence[int], columns: Sequence[str] | None, strings: str | None, /
    ) -> object: ...

def open(path: str, version: int | None, /) -> Source: ...
def read_expression(serialized: bytes, /) -> tuple[Any, ...]: ...
def lookup(
    source: Source, addresses: object, column: str, columns: Sequence[str] | None, /
) -> object: ...

class WriteOptions:
    sort: list[str]
    index: list[str]
    text: list[str]
    network: list[str]
    overwrite: bool
    row_group_rows: int
    row_group_bytes: int
    blocklet_rows: int

class FileWriter:
    def write(self, stream: object, /) -> None: ...
    def finish(self) -> None: ...

def write(stream: object, path: str, options: WriteOptions, /) -> None: ...
def open_writer(path: str, schema: object, options: WriteOptions, /) -> FileWriter: ...

class Statement:
    def read(self) -> object: ...
    def schema(self) -> object: ...
    def next(self) -> object: ...
    def explain(self) -> str: ...

def prepare(
    source: Source,
    sql: str,
    parameters: object,
    sources: dict[str, Source],
    memory_limit_bytes: int | None,
    /,
) -> Statement: ...
def search(
    source: Source,
    words: str,
    searched: Sequence[str] | None,
    where: str,
    parameters: object,
    limit: int,
    columns: Sequence[str] | None,
    count: bool,
    /,
) -> tuple[object, int | None]: ...

class AppendOptions:
    def __init__(
        self,
        write: WriteOptions,
        key: Sequence[str],
        producer: str,
        sequence: int | None,
        replace: bool,
        merge: bool,
        /,
    ) -> None: ...

class TableWriter:
    def write(self, stream: object, sequence: int | None, /) -> None: ...
    def flush(self) -> None: ...

_Fields: TypeAlias = tuple[Any, ...]

class Table:
    def info(self) -> _Fields | None: ...
    def history(self, limit: int | None, /) -> list[_Fields]: ...
    def append(self, stream: object, options: AppendOptions, /) -> _Fields: ...
    def write_segments(self, stream: object, options: AppendOptions, /) -> bytes: ...
    def commit(self, drafts: Sequence[bytes], options: AppendOptions, /) -> _Fields: ...
    def writer(self, options: AppendOptions, interval: timedelta, size: int, /) -> TableWriter: ...
    def delete(self, where: str, parameters: object, dry_run: bool, /) -> _Fields: ...
    def alter(self, drop: Sequence[str], rename: Sequence[tuple[str, str]], /) -> _Fields: ...
    def compact(
        self, write: WriteOptions, drop_index: Sequence[str], segment_rows: int | None, /
    ) -> _Fields: ...
    def restore(self, version: int, /) -> _Fields: ...
    def vacuum(self, keep: timedelta, dry_run: bool, /) -> _Fields: ...
    def purge(self) -> _Fields: ...

def open_table(path: str, /) -> Table: ...
def sync(
    table: str,
    copy: str,
    worker: int,
    workers: int,
    concurrency: int,
    patience: timedelta,
    follow: bool,
    interval: timedelta,
    /,
) -> _Fields: ...
def sync_status(table: str, copy: str, /) -> _Fields: ...
