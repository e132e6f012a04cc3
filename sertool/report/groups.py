"""`--by FIELD`: the value that each row has in one of its fields."""

from array import array
from collections.abc import Iterator

import numpy as np

from sertool.errors import unknown_name
from sertool.formats.jsonlines import Row
from sertool.report.cells import split_by

_MOST_GROUPS = 1000
_MISSING = "(none)"


class Grouping:
    def __init__(self, field: str) -> None:
        self.field = field
        self.names: dict[str, int] = {}
        self.groups = array("i")
        self.other_fields: dict[str, None] = {}

    def add(self, number: int, row: Row) -> None:
        """Raises ValueError with the cause."""
        value = row.get(self.field)
        if isinstance(value, list | dict):
            raise ValueError(f'--by {self.field}: "{self.field}" must be text or a number')
        if isinstance(value, float) and value.is_integer():  # pandas turns a column of numbers with gaps into floats
            value = int(value)
        name = "" if value is None else str(value).strip()
        if not number:
            self.other_fields = {field: None for field, its in row.items() if isinstance(its, str | int | float)}
        self.groups.append(self.names.setdefault(name, len(self.names)))
        if len(self.names) > _MOST_GROUPS:
            raise ValueError(f"--by {self.field}: more than {_MOST_GROUPS:,} different values; choose a coarser field")

    def split(self, origins: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Each value, with the places in `origins` of the rows that have it."""
        if not any(self.names):
            raise unknown_name("field", self.field, [name for name in self.other_fields if name != self.field])
        names, groups = [*self.names], np.frombuffer(self.groups, np.intc)[origins]
        parts = {names[groups[places[0]]]: places for places in split_by(groups)}
        # Shorter numbers first, so that 9 comes before 10.
        for name in sorted(parts, key=lambda name: (not name, len(name) * name.isdecimal(), name)):
            yield name or _MISSING, parts[name]
