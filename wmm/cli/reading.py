"""The options that say how to read a table, which every command with a table takes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wmm.estimators.missing_values import MissingValues
from wmm.io.cells import to_number
from wmm.io.tables import Table, read_chunks, read_table

NO_CODES = "none"


class Reading(NamedTuple):
    """A table's file, or ``-`` for standard input, and what the options say of it."""

    path: str
    header: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()

    def whole(self) -> Table:
        """The table."""
        return read_table(self.path, header=self.header, sheet=self.sheet, missing=self._codes())

    def chunks(self, rows: int) -> Iterator[Table]:
        """The table, in pieces of at most so many rows."""
        header, sheet = self.header, self.sheet
        return read_chunks(self.path, rows, header=header, sheet=sheet, missing=self._codes())

    def clears_codes(self) -> bool:
        """Whether only the codes that are named here are to count as missing."""
        return NO_CODES in self.missing

    def missing_values(self, table: Table) -> MissingValues:
        """An estimator's argument, by which the numbers among the codes apply to new rows too."""
        parsed = (to_number(code.replace(table.decimal, "."), ".") for code in self._codes())
        numbers = tuple(number for number in parsed if number is not None)
        return numbers if numbers or self.clears_codes() else "auto"

    def _codes(self) -> list[str]:
        return [code for code in self.missing if code != NO_CODES]
