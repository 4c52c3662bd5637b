"""The extension module. Arrow data crosses as capsules, which are typed as `object`."""

from collections.abc import Sequence
from typing import Any

__version__: str

class Source:
    @property
    def version(self) -> int | None: ...
    @property
    def num_rows(self) -> int: ...
    def schema(self) -> object: ...
    def row_groups(self) -> list[tuple[int, int]]: ...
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
    def stream(self) -> object: ...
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
