"""Between nested named tuples and the flat, dotted names under which a schema saves them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr


class Value(NamedTuple):
    """An array with these space-separated dimensions, or else anything that JSON can hold."""

    name: str
    dims: str = ""


class Part(NamedTuple):
    """A record within a record.

    Without a name, its entries stand among its parent's, and it cannot be None. `along` names
    dimensions that lead those of all its arrays.
    """

    name: str
    record: "Record"
    along: str = ""


class Record:
    """How a named tuple is saved: each keyword is a field in the code, and gives its entry."""

    def __init__(self, kind: Any, /, **entries: Value | Part) -> None:
        self.kind, self.entries = kind, entries

    def flatten(self, record: Any, prefix: str, along: str = "") -> Iterator[tuple[str, Any]]:
        """The names and values of a `record`, whose arrays become `xarray.Variable`s."""
        for field, value in record._asdict().items():
            entry = self.entries[field]
            name = _dotted(prefix, entry.name)
            if isinstance(entry, Part) and value is not None:
                yield from entry.record.flatten(value, name, f"{along} {entry.along}")
            elif isinstance(entry, Value) and isinstance(value, np.ndarray):
                yield name, xr.Variable(f"{along} {entry.dims}".split(), value)
            else:
                yield name, value

    def rebuild(self, values: Mapping[str, Any], prefix: str) -> Any:
        """The record among `values`. A field that a file predates takes its default.

        Raises
        ------
        KeyError
            With the name of an entry that is absent and has no default.
        """
        fields = {}
        for field, entry in self.entries.items():
            name = _dotted(prefix, entry.name)
            if isinstance(entry, Part) and any(key.startswith(f"{name}.") for key in values):
                fields[field] = entry.record.rebuild(values, name)
            elif name in values or field not in self.kind._field_defaults:
                fields[field] = values[name]
        return self.kind(**fields)


def _dotted(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if name else prefix
