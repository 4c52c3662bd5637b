"""Quire: a columnar file and a search index at once.

quire.write(data, "logs.quire", sort="ts", index="trace_id", text="message")
logs = quire.open("logs.quire")
logs.read(columns=["ts"], where="status = 500")
logs.query("SELECT host, count(*) FROM t WHERE match(message, 'timeout') GROUP BY host")
"""

from quire._native import __version__
from quire._source import Source, open
from quire._sync import SyncReport, SyncStatus, sync, sync_status
from quire._table import Change, Cleanup, Table, TableInfo, TableWriter
from quire._writer import FileWriter, WriteOptions, write

__all__ = [
    "Change",
    "Cleanup",
    "FileWriter",
    "Source",
    "SyncReport",
    "SyncStatus",
    "Table",
    "TableInfo",
    "TableWriter",
    "WriteOptions",
    "__version__",
    "open",
    "sync",
    "sync_status",
    "write",
]
