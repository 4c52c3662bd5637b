"""What a notebook shows for a source. It reads a few rows of a few columns, whatever the size."""

from __future__ import annotations

from html import escape
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow as pa

    from quire._source import Source

_COLUMNS = 40
_ROWS = 3
_CELL_LENGTH = 60


def html(source: Source) -> str:
    """One line for each column: its name, its type and its first values."""
    names = source.schema.names
    shown = None if len(names) <= _COLUMNS else [n for n in names[:_COLUMNS] if names.count(n) == 1]
    head = source.read(shown, limit=_ROWS)
    lines = [_line("th", ["column", "type", *(f"row {row}" for row in range(head.num_rows))])]
    for field, column in zip(head.schema, head.columns, strict=True):
        lines.append(_line("td", [field.name, str(field.type), *map(_text, column)]))
    if len(names) > head.num_columns:
        lines.append(_line("td", [f"and {len(names) - head.num_columns:,} more"]))
    version = "" if source.version is None else f", version {source.version}"
    title = f"{source.path}{version}: {source.num_rows:,} rows, {len(names):,} columns"
    return f"<p>{escape(title)}</p><table>{''.join(lines)}</table>"


def _text(value: pa.Scalar) -> str:
    try:
        return str(value) if value.is_valid else "null"
    except (ValueError, OverflowError):
        return "(beyond Python's types)"


def _line(tag: str, cells: list[str]) -> str:
    short = (
        cell if len(cell) <= _CELL_LENGTH else cell[: _CELL_LENGTH - 1] + "…" for cell in cells
    )
    return "<tr>" + "".join(f"<{tag} align=left>{escape(cell)}</{tag}>" for cell in short) + "</tr>"
