"""The caller's data frames: any kind becomes a pandas one, and results keep its index."""

from typing import Any

import pandas as pd
import pyarrow as pa
from pyarrow.interchange import from_dataframe

# With a null among them these would become floats or objects, and lose what their type says.
_NULLABLE = {
    pa.bool_(): pd.BooleanDtype(),
    **dict.fromkeys((pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()), pd.UInt64Dtype()),
}


def as_pandas(X: Any) -> Any:
    """A frame of Polars, Arrow or any library with their protocols, as one of pandas.

    Anything else is returned as it is, for scikit-learn to judge.
    """
    if isinstance(X, pd.DataFrame):
        return X
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        table = pa.table(X)
    elif hasattr(X, "__dataframe__"):
        table = from_dataframe(X)
    else:
        return X
    return table.to_pandas(date_as_object=False, types_mapper=_NULLABLE.get)


def indexed_like(results: pd.DataFrame, X: object) -> pd.DataFrame:
    """`results`, which has a row for each of `X`, under the index of `X` if it has one."""
    return results.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else results
