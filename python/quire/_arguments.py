"""The forms in which callers may give paths and column names."""

import os
from collections.abc import Iterable

Path = str | os.PathLike[str]
Names = str | Iterable[str]


def location(path: Path) -> str:
    """An address that still holds after `chdir`, and in another process."""
    text = os.fsdecode(path)
    if "\0" in text:
        raise ValueError(f"the path {text!r} has a null character")
    return text if "://" in text or os.path.isabs(text) else os.path.join(os.getcwd(), text)


def names(columns: Names | None) -> list[str] | None:
    """One name stands for a list of one, and never for its letters."""
    if columns is None:
        return None
    return [columns] if isinstance(columns, str) else list(columns)
