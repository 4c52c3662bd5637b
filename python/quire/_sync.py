"""Keeping a copy of a table."""

from dataclasses import dataclass
from datetime import timedelta

from quire import _native
from quire._arguments import Path, duration, location


@dataclass(frozen=True)
class SyncReport:
    """What one worker has done."""

    version: int
    """The copy's newest version."""
    versions_published: int
    files_copied: int
    bytes_copied: int
    files_checked: int
    """Looked for in the copy, because an earlier attempt at them was not confirmed."""
    files_removed: int
    """After a purge of the table."""


@dataclass(frozen=True)
class SyncStatus:
    """How far a copy lags."""

    table_version: int
    copy_version: int
    attempted_version: int
    confirmed_version: int
    files_behind: int
    bytes_behind: int
    lag: timedelta
    """The age of the oldest version that the copy lacks and the table still has."""
    workers: int
    rotation: int


def sync(
    table: Path,
    copy: Path,
    *,
    worker: int = 0,
    workers: int = 1,
    concurrency: int = 8,
    patience: timedelta | float = 5,
    follow: bool = False,
    interval: timedelta | float = 1,
) -> SyncReport:
    """Brings `copy` up to the version that `table` has now. Either may be an `s3://` address.

    Several workers share the files, and take over from one that is silent for `patience`
    (seconds). With `follow` it looks for new versions each `interval` until it is interrupted, and
    logs the failures that it tries to get past.
    """
    paths = location(table), location(copy)
    return SyncReport(
        *_native.sync(
            *paths, worker, workers, concurrency, duration(patience), follow, duration(interval)
        )
    )


def sync_status(table: Path, copy: Path) -> SyncStatus:
    """How far `copy` lags behind `table`. Changes nothing."""
    return SyncStatus(*_native.sync_status(location(table), location(copy)))


def log_failure(message: bytes) -> None:
    import logging  # Slow to import, and seldom needed.

    logging.getLogger("quire").warning("%s; trying again", message.decode(errors="replace"))
