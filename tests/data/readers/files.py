"""Helpers that write a test's input files, and read them as the commands do."""

import io

import pyarrow as pa
import pyarrow.parquet as pq
from openpyxl import Workbook

from hlgen_jax.data.readers.exports import read_stream
from hlgen_jax.data.readers.fields import ReaderOptions
from hlgen_jax.data.readers.sources import list_files, read_files

LEAD = "The port of Jorvane will dredge its channel next spring, the harbour master said on Friday."
DETAIL = "Silt has kept the largest grain ships out since the floods of last year."
STORY = f"{LEAD}\n\n{DETAIL}"
TITLE = "Jorvane to dredge its channel"


def encode_content(content):
    return content.encode() if isinstance(content, str) else content


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_content(content))
    return path


def write_files(directory, contents):
    for name, content in contents.items():
        write_file(directory / name, content)
    return directory


def create_workbook(*sheets):
    workbook = Workbook(write_only=True)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def create_parquet(columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


def read_path(path, **options):
    return list(read_files(list_files(path), ReaderOptions(**options)))


def read_content(path, content, **options):
    return read_path(write_file(path, content), **options)


def read_stdin(content):
    return list(read_stream(io.BytesIO(encode_content(content)), "stdin", "", ReaderOptions()))
