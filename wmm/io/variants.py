"""A saved field that may hold any of several kinds of record."""

from collections.abc import Iterator, Mapping
from typing import Any

from wmm.io.records import Record


class OneOf(Record):
    """Records of plain values with distinct names, told apart by which of those are not None.

    The first record has no entries, and is what a file holds if it has none of the others'.
    """

    def __init__(self, protocol: Any, /, *records: Record) -> None:
        super().__init__(protocol, **{e.name: e for r in records for e in r.entries.values()})
        self.records = {record.kind: record for record in records}

    def flatten(self, record: Any, prefix: str, along: str = "") -> Iterator[tuple[str, Any]]:
        absent = {f"{prefix}.{name}": None for name in self.entries}
        own = self.records[type(record)].flatten(record, prefix, along)
        yield from (absent | dict(own)).items()

    def rebuild(self, values: Mapping[str, Any], prefix: str) -> Any:
        held = {name for name in self.entries if values.get(f"{prefix}.{name}") is not None}
        by_names = {frozenset(e.name for e in r.entries.values()): r for r in self.records.values()}
        return by_names[frozenset(held)].rebuild(values, prefix)
