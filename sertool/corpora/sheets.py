"""CSV, TSV and xlsx files as a header and rows of text."""

import csv
import io
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sertool.errors import SertoolError

LARGEST_BYTES = 100 << 20
HEADER_WITHIN = 50  # rows
UNCALCULATED = "#UNCALCULATED!"  # stands for a formula that was saved without its result
SPREADSHEET_ERRORS = frozenset({UNCALCULATED, "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"})
_DELIMITERS = ",;\t|"

Cells = list[str]
HeaderScore = Callable[[Cells], int]  # how many of a row's cells are known column names; 0 if it cannot be the header


class Sheet(NamedTuple):
    name: str  # for messages
    header: Cells
    # Each has its line number or its place in words, and is as wide as the header.
    rows: Sequence[tuple[int | str, Cells]]
    decimal_comma: bool = False

    def place(self, line: int | str) -> str:
        return f"{self.name}:{line}" if isinstance(line, int) else line


def sheet_of(source: Path | str, rows: list[tuple[str, dict[str, str]]]) -> Sheet:
    """A sheet from rows that each name their own cells."""
    if not rows:
        raise SertoolError(f"{source}: holds no labels")
    header = list(dict.fromkeys(name for _, cells in rows for name in cells))
    return Sheet(str(source), header, [(place, [cells.get(name, "") for name in header]) for place, cells in rows])


def read_lines(path: Path, advice: str = "save it as UTF-8") -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").split("\n")
    except UnicodeDecodeError:
        raise SertoolError(f"{path}: not UTF-8 text; {advice}") from None


def read_sheets(path: Path, score: HeaderScore) -> list[Sheet]:
    """Every sheet that has a header. Titles above it, empty rows and repeats of it are dropped."""
    _check_size(path, path.stat().st_size)
    return _read_workbook(path, score) if path.suffix.lower() in (".xlsx", ".xlsm") else _read_delimited(path, score)


def _check_size(path: Path, size: int) -> None:
    if size > LARGEST_BYTES:
        raise SertoolError(f"{path}: holds more than {LARGEST_BYTES >> 20} MiB, the limit for a table")


def _tidy(cells: Iterable[str]) -> Cells:
    tidied = [cell.strip().strip("\ufeff\u200b").strip() for cell in cells]
    while tidied and not tidied[-1]:
        tidied.pop()
    return tidied


def _find_header(rows: list[Cells], score: HeaderScore) -> tuple[tuple[int, int], int]:
    """The best row's merit and index. A title may hold one column name, so the first such row will not do."""
    merits = [((score(row), sum(map(bool, row))), index) for index, row in enumerate(rows[:HEADER_WITHIN])]
    return max(merits, key=lambda merit: merit[0], default=((0, 0), 0))


def _sheet(name: str, rows: list[tuple[int, Cells]], *, delimiter: str | None = None) -> Sheet:
    (_, header), *body = rows
    kept = []
    for line, cells in body:
        if delimiter and len(cells) > len(header):
            raise SertoolError(
                f"{name}:{line}: {len(cells)} cells under {len(header)} column names; "
                f"name every column, and quote a cell that holds {delimiter!r}"
            )
        if any(cells[: len(header)]) and cells != header:
            kept.append((line, (cells + [""] * len(header))[: len(header)]))
    return Sheet(name, header, kept, decimal_comma=delimiter == ";")


def _read_delimited(path: Path, score: HeaderScore) -> list[Sheet]:
    lines = read_lines(path, 'save it as "CSV UTF-8" or as xlsx')

    def header_with(delimiter: str) -> tuple[tuple[int, int], int]:
        top = (line[: csv.field_size_limit()] for line in lines[:HEADER_WITHIN])
        split = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top)
        return _find_header(list(map(_tidy, split)), score)

    delimiter = max(_DELIMITERS, key=lambda delimiter: header_with(delimiter)[0])
    (known, _), first = header_with(delimiter)
    if not known:
        return []
    # Strict reading catches a quote that would swallow the rows below it, but allows no space after a quote.
    text = re.sub(rf'" +(?=[{delimiter}]|$)', '"', "\n".join(lines[first:]), flags=re.MULTILINE)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], first + 1
    try:
        for cells in reader:
            rows.append((line, _tidy(cells)))
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise SertoolError(f"{path}:{line}: a quote is not closed, or is in the wrong place ({error})") from None
    return [_sheet(str(path), rows, delimiter=delimiter)]


def _read_workbook(path: Path, score: HeaderScore) -> list[Sheet]:
    from zipfile import ZipFile

    from openpyxl import load_workbook

    try:
        with ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, none of them data
            book, formulas = load_workbook(path, data_only=True), load_workbook(path, read_only=True)
    except SertoolError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise SertoolError(f"{path}: not a readable xlsx workbook ({error})") from None
    sheets = []
    for page in book.worksheets:
        name = f"{path}[{page.title}]" if len(book.worksheets) > 1 else str(path)
        rows = _page_cells(page, formulas[page.title])
        (known, _), first = _find_header(rows, score)
        if known:
            sheets.append(_sheet(name, list(enumerate(rows, 1))[first:]))
    formulas.close()
    return sheets


def _page_cells(page: Any, formulas: Any) -> list[Cells]:
    texts = {}
    formulas.reset_dimensions()  # a formatted but empty cell can make a sheet a million rows long
    for row in formulas.iter_rows():
        for written in row:
            if written.value is not None:
                cell = page.cell(written.row, written.column)
                if cell.value is None and cell.data_type == "n" and written.data_type == "f":
                    texts[cell.row, cell.column] = UNCALCULATED
                else:
                    texts[cell.row, cell.column] = _cell_text(cell)
    height, width = (max((place[axis] for place in texts), default=0) for axis in (0, 1))
    for merged in page.merged_cells.ranges:  # such as one speaker beside all of their rows
        for row in range(merged.min_row, min(merged.max_row, height) + 1):
            texts[row, merged.min_col] = texts.get((merged.min_row, merged.min_col), "")
    return [_tidy(texts.get((row, column), "") for column in range(1, width + 1)) for row in range(1, height + 1)]


def _cell_text(cell: Any) -> str:
    """What the spreadsheet shows: the number 7 in the format 000 is "007"."""
    if isinstance(cell.value, int | float) and float(cell.value).is_integer():
        return str(int(cell.value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return "" if cell.value is None else str(cell.value)
