"""CSV that a spreadsheet shows and does not run."""

import csv
import io
from collections.abc import Iterable

from sertool.report.text import printable


def _field(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    if not isinstance(value, str):
        return value
    # A spreadsheet runs text that starts with one of these as a formula, unless a quote comes first.
    return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + printable(value)


def csv_line(values: Iterable[object]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(map(_field, values))
    return line.getvalue()
