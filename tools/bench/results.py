"""What a whole run of a benchmark leaves: its tables for the report, and its parts to resume from."""

import json
import pickle
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


class Results:
    def __init__(self, work: Path, name: str) -> None:
        self.name = name
        self._tables = work / f"{name}.json"
        self._parts = work / f"{name}.unfinished"

    def forget(self) -> None:
        """Begins a new run, so that the report never mixes two."""
        self._tables.unlink(missing_ok=True)
        shutil.rmtree(self._parts, ignore_errors=True)

    def part(self, name: str, measure: Callable[[], T]) -> T:
        """What `measure` gives, or gave before this run was resumed."""
        self._parts.mkdir(exist_ok=True)
        path = self._parts / name
        if not path.exists():
            path.write_bytes(pickle.dumps(measure()))
        result: T = pickle.loads(path.read_bytes())
        return result

    def keep(self, tables: list[dict[str, Any]]) -> None:
        self._parts.mkdir(exist_ok=True)
        self._tables.write_text(json.dumps(tables, indent=1))

    def tables(self) -> list[dict[str, Any]]:
        return json.loads(self._tables.read_text()) if self._tables.exists() else []

    def finish(self) -> None:
        shutil.rmtree(self._parts)

    def is_finished(self) -> bool:
        return self._tables.exists() and not self._parts.exists()
