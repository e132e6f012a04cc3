"""Objects from name to number, such as scores or ratings, gathered from many rows into one matrix."""

from array import array
from collections.abc import Callable

import numpy as np

MOST_NAMES = 1000


class NamedNumbers:
    def __init__(self, field: str, spelled: Callable[[str], str] = str) -> None:
        self.field, self.spelled = field, spelled
        self.layouts: dict[tuple[str, ...], tuple[array, array]] = {}  # by names: the rows, and their values in turn
        self.names: set[str] = set()

    def add(self, row: int, numbers: object) -> None:
        """Raises ValueError with the cause. A null is a missing number."""
        if not isinstance(numbers, dict):
            raise ValueError(f'"{self.field}" must be an object from name to number')
        if (names := tuple(numbers)) not in self.layouts:
            self.layouts[names] = array("i"), array("f")
            self.names.update(map(self.spelled, names))
            if len(self.names) > MOST_NAMES:
                raise ValueError(f'more than {MOST_NAMES:,} different names in "{self.field}"')
        rows, values = self.layouts[names]
        rows.append(row)
        try:
            values.extend([np.nan if value is None else value for value in numbers.values()])
        except TypeError, OverflowError:
            raise ValueError(f'"{self.field}" must hold numbers') from None

    def column(self, name: str, length: int) -> np.ndarray:
        """NaN where a row has no finite number of this name."""
        column = np.full(length, np.nan, np.float32)
        for names, (rows, values) in self.layouts.items():
            for place in (place for place, written in enumerate(names) if self.spelled(written) == name):
                column[np.frombuffer(rows, np.intc)] = np.frombuffer(values, np.float32)[place :: len(names)]
        return np.where(np.isfinite(column), column, np.nan)
