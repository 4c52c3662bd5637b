"""The forms in which callers may give paths, column names, predicates and numbers."""

import os
from collections.abc import Iterable, Sequence
from datetime import timedelta
from typing import Any, Literal

from quire import _arrow, _native

Path = str | os.PathLike[str]
Names = str | Iterable[str]
Strings = Literal["view", "dictionary"] | None


def location(path: Path) -> str:
    """An address that still holds after `chdir`, and in another process."""
    name = os.path.expanduser(os.fsdecode(path))
    if not name or "\0" in name:
        raise ValueError(f"the path {name!r} is empty or has a null character")
    return name if "://" in name or os.path.isabs(name) else os.path.join(os.getcwd(), name)


def names(columns: Names | None) -> list[str] | None:
    """One name stands for a list of one, and never for its letters."""
    if columns is None:
        return None
    if isinstance(columns, str):
        return [columns]
    listed = list(columns) if isinstance(columns, Iterable) else [columns]
    for name in listed:
        if not isinstance(name, str):
            raise TypeError(f"expected the name of a column, not {name!r}")
    return listed


def predicate(where: str | None) -> str:
    """An engine's expression is an easy mistake here, and may fail even to say if it is empty."""
    if where is None:
        return ""
    if not isinstance(where, str):
        raise TypeError(
            f"where must be SQL text, such as 'status = 500', not {type(where).__name__}"
        )
    return where


def text(argument: str, value: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{argument} must be a string, not {type(value).__name__}")
    return value


def whole(argument: str, value: int | None) -> int | None:
    if value is not None and not hasattr(value, "__index__"):
        raise TypeError(f"{argument} must be an integer, not {value!r}")
    return value


def duration(length: timedelta | float) -> timedelta:
    if isinstance(length, str):
        raise TypeError(f"expected a timedelta or a number of seconds, not {length!r}")
    return length if isinstance(length, timedelta) else timedelta(seconds=length)


def read_options(
    columns: Names | None,
    where: str | None,
    parameters: Sequence[Any] | None,
    limit: int | None,
    strings: Strings,
    row_group: tuple[int, int] | None,
) -> _native.ReadOptions:
    values = _arrow.export_values(parameters)
    return _native.ReadOptions(
        names(columns), predicate(where), values, whole("limit", limit), strings, row_group
    )
