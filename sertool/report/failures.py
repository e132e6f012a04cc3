"""The files that could not be predicted."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from sertool.formats.jsonlines import Row
from sertool.formats.prediction_table import PredictionTable
from sertool.phrases import counted
from sertool.report.layout import Entry, Line, Section, Table
from sertool.report.text import short_paths

_MAX_TABLE_LINES = 5000
_MAX_NOTES = 5


class Failure(NamedTuple):
    path: str
    error: str
    earlier_rows_kept: bool  # by `predict --update`, from before the file was damaged


def get_error(row: Row) -> str | None:
    return str(error) if (error := row.get("error") or row.get("update_error")) else None


class FailureCollector:
    def __init__(self) -> None:
        self._by_origin: dict[int, Failure] = {}

    def add(self, origin: int, row: Row) -> None:
        if (error := get_error(row)) and (path := row.get("path") or row.get("id")):
            self._by_origin[origin] = Failure(str(path), error, "update_error" in row)

    def list_failures(self, table: PredictionTable) -> list[Failure]:
        """Sorted by path, without those that another row of the same run and clip superseded."""
        origins = np.intersect1d(list(self._by_origin), table.origin).tolist() if self._by_origin else []
        return sorted({self._by_origin[origin] for origin in origins})


def build_failure_tables(failures: Sequence[Failure], details: bool) -> list[Table]:
    """One table with a section for each cause, or none if no file failed."""
    if not failures:
        return []
    listed = sorted(failures[: None if details else _MAX_TABLE_LINES], key=lambda failure: failure.error)
    directory, names = short_paths([failure.path for failure in listed])
    sections = [
        Section(error, [Line(names[one.path], [Entry("kept" if one.earlier_rows_kept else "none")]) for one in group])
        for error, group in groupby(listed, lambda failure: failure.error)
    ]
    caption = f"{counted(len(failures), 'file')}{f' in {directory}' * bool(directory)}, by cause."
    caption += f" These are the first {len(listed):,}; JSON and --details have all." * (len(listed) < len(failures))
    return [Table("Failed files", caption, "file", ["earlier result"], sections)]


def build_failure_notes(failures: Sequence[Failure]) -> list[str]:
    notes = [f"{failure.path}: {failure.error}" for failure in failures[:_MAX_NOTES]]
    if len(failures) > _MAX_NOTES:
        notes.append(f"{counted(len(failures) - _MAX_NOTES, 'more file')} failed.")
    return notes
