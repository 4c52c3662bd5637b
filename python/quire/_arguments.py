"""The forms in which callers may give paths, column names and predicates."""

import os
from collections.abc import Iterable

Path = str | os.PathLike[str]
Names = str | Iterable[str]


def location(path: Path) -> str:
    """An address that still holds after `chdir`, and in another process."""
    text = os.path.expanduser(os.fsdecode(path))
    if "\0" in text:
        raise ValueError(f"the path {text!r} has a null character")
    return text if "://" in text or os.path.isabs(text) else os.path.join(os.getcwd(), text)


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
