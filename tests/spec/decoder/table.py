"""spec/table.md."""

import pyarrow as pa
from pyroaring import BitMap
from xxhash import xxh3_64_intdigest

from . import flat
from .file import File


def manifest_path(directory, version):
    return directory / "_versions" / f"{version:020}.manifest"


def newest_version(directory):
    step = 1
    while manifest_path(directory, 2 * step).exists():
        step *= 2
    version = step
    while step := step // 2:
        version += step * manifest_path(directory, version + step).exists()
    return version


def manifest(directory, version):
    data = manifest_path(directory, version).read_bytes()
    assert data[:8] == b"QUIRETB1"
    assert int.from_bytes(data[-8:], "little") == xxh3_64_intdigest(data[:-8]), "wrong checksum"
    found = flat.read(data[8:-8], "Manifest")
    assert found.version == version and not found.required_features
    return found


def contents(directory, file, suffix):
    data = (directory / f"{file.base_version:010}-{file.id:016x}{suffix}").read_bytes()
    assert (len(data), xxh3_64_intdigest(data)) == (file.size, file.checksum)
    return data


def segment_file(directory, segment):
    file = File(contents(directory, segment.file, ".quire"))
    assert b"quire.segment" in file.metadata and file.group_starts[-1] == segment.rows
    return file


def deleted_rows(directory, segment):
    if segment.deleted_rows == 0:
        return BitMap()
    data = segment.deletes or contents(directory, segment.deletes_file, ".deletes")
    rows = BitMap.deserialize(data)
    assert len(rows) == segment.deleted_rows < segment.rows
    return rows


def read(directory, version=None):
    """The rows of a version, by default the newest."""
    found = manifest(directory, version or newest_version(directory))
    schema = pa.ipc.read_schema(pa.py_buffer(found.schema))
    parts = [schema.empty_table()]
    for segment in found.segments:
        arrays = segment_file(directory, segment).to_arrow().columns
        stored = dict(zip(segment.column_ids, arrays, strict=True))
        columns = [
            stored[i].cast(field.type) if i in stored else pa.nulls(segment.rows, field.type)
            for i, field in zip(found.column_ids, schema, strict=True)
        ]
        deleted = deleted_rows(directory, segment)
        live = [row not in deleted for row in range(segment.rows)]
        parts.append(pa.Table.from_arrays(columns, schema=schema).filter(live))
    return pa.concat_tables(parts)
