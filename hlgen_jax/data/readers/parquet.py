"""Reader for Parquet files."""

from collections.abc import Iterator
from typing import IO, Any

from hlgen_jax.core.documents import Article
from hlgen_jax.data.readers.fields import ReaderOptions, find_alternative_columns, parse_record
from hlgen_jax.data.readers.streams import NOT_UTF8
from hlgen_jax.data.readers.tables import find_table_columns, translate_library_errors


def _convert_column(column: Any) -> list[Any]:
    import pyarrow as pa

    # Without pandas, pyarrow converts no value with nanoseconds to a Python object.
    if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    return column.to_pylist()


def _is_textual(data_type: Any) -> bool:
    """Whether a column holds strings or bytes, alone, in lists or in a dictionary."""
    value_type = getattr(data_type, "value_type", data_type)
    return str(value_type).removeprefix("large_").startswith(("string", "binary"))


def _decode_binary_cells(record: dict[str, Any], text_columns: set[str]) -> str | None:
    """Decode the bytes in `record` in place. Return the first of `text_columns` that fails."""
    for column, value in record.items():
        if isinstance(value, bytes):
            try:
                record[column] = value.decode()
            except UnicodeDecodeError:
                if column in text_columns:
                    return column
                record[column] = value.hex()  # Such as a UUID's 16 bytes.
    return None


def read_parquet(stream: IO[bytes], name: str, options: ReaderOptions) -> Iterator[Article]:
    """Yield the articles, reading only the selected columns, in batches of 256 rows."""
    from pyarrow.parquet import ParquetFile

    with translate_library_errors(name, "Parquet file"):
        file = ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        schema = file.schema_arrow
        columns = find_table_columns(tuple(schema.names), options, name)
        alternative_columns = [
            column
            for column in find_alternative_columns(tuple(schema.names), options, is_table=True)
            if _is_textual(schema.field(column).type)
        ]
        text_columns = {column for field, column in columns.items() if field != "id"}
        batches = file.iter_batches(
            256, columns=[*columns.values(), *alternative_columns], use_threads=False
        )
        records = (
            dict(zip(batch.schema.names, values, strict=True))
            for batch in batches
            for values in zip(*map(_convert_column, batch.columns), strict=True)
        )
        for number, record in enumerate(records, 1):
            location = f"{name}, row {number}"
            if column := _decode_binary_cells(record, text_columns):
                yield Article("", error=f"{location}: {column!r} is {NOT_UTF8}")
            else:
                yield parse_record(record, columns, location, alternative_columns)
