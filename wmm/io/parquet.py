"""Read Parquet files, keeping what their types say of each column."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from wmm.io.cells import STORED_TEXT, TEXT, unique_names


def read_parquet(
    handle: IO[bytes], chunk_rows: Callable[[int], int], check_size: Callable[[int, int], None]
) -> Iterator[tuple[pd.DataFrame, dict[str, str]]]:
    """Yield chunks of text, and what the columns hold that are not stored as plain numbers.

    Parameters
    ----------
    handle
        The open file.
    chunk_rows
        Gives the rows of a chunk for a number of columns.
    check_size
        Is called with the file's rows and columns before any of them is read.
    """
    try:
        file = pq.ParquetFile(handle)
        schema, row = file.schema_arrow, 1
        check_size(file.metadata.num_rows, len(schema))
        # Arrow has no periods, and stores pandas's integer categories as plain integers.
        notes = schema.pandas_metadata or {}
        described = {str(one.get("field_name")): one for one in notes.get("columns", [])}
        dtypes = [described.get(name, {}) for name in schema.names]
        names = unique_names(schema.names)
        kinds = {
            name: "the index"
            if field.name in notes.get("index_columns", [])
            else _kind(field, dtype)
            for name, field, dtype in zip(names, schema, dtypes, strict=True)
        }
        for batch in file.iter_batches(batch_size=chunk_rows(len(schema))):
            columns = map(_as_text, batch.columns, dtypes)
            index = pd.RangeIndex(row, row + batch.num_rows)
            cells = pd.DataFrame(dict(zip(names, columns, strict=True)), index=index)
            yield cells, {name: kind for name, kind in kinds.items() if kind}
            row += batch.num_rows
    except (pa.ArrowException, OSError):
        raise ValueError("the Parquet file is cut off or damaged; export it again") from None


def _is_period(dtype: dict[str, str]) -> bool:
    return str(dtype.get("numpy_type")).startswith("period[")


def _kind(field: pa.Field, dtype: dict[str, str]) -> str | None:
    if pa.types.is_dictionary(field.type) or dtype.get("pandas_type") == "categorical":
        return "categories"
    if pa.types.is_duration(field.type):
        return "durations"
    if pa.types.is_temporal(field.type) or _is_period(dtype):
        return "dates"
    return STORED_TEXT if field.type in (pa.string(), pa.large_string(), pa.string_view()) else None


def _as_text(column: pa.Array, dtype: dict[str, str]) -> pd.api.extensions.ExtensionArray:
    if _is_period(dtype):
        ordinals = column.cast(pa.int64()).fill_null(pd.NaT.value).to_numpy()
        periods = pd.arrays.PeriodArray(ordinals, dtype=pd.PeriodDtype(dtype["numpy_type"]))
        return pd.array(["" if one is pd.NaT else str(one) for one in periods], dtype=TEXT)
    if not pa.types.is_duration(column.type):  # Its cast is a bare count of some unit of time.
        with suppress(pa.ArrowException):  # Lists and bytes have no cast to text.
            return pd.array(column.cast(pa.large_string()).fill_null(""), dtype=TEXT)
    return pd.array(["" if one is None else str(one) for one in column.to_pylist()], dtype=TEXT)
