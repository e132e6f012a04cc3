"""The labels.csv that a labelling page saves: a manifest table with a `rater` column."""

from pathlib import Path

from sertool.corpora.own.manifest_table import JSON_COLUMN
from sertool.corpora.sheets import Sheet
from sertool.corpora.source_path import files_ending

# The header is the same for every page, so that files can be concatenated. The browser fills the last two columns.
PAGE_HEADER = (
    *("path", "start", "end", "channel", "speaker", "language", "gender", "corpus", "id", JSON_COLUMN),
    *("text", "model_prediction", "emotion", "rater"),
)
_MARKER_COLUMNS = (JSON_COLUMN, "model_prediction", "rater")


def is_page_table(sheet: Sheet) -> bool:
    return all(name in sheet.header for name in _MARKER_COLUMNS)


def is_page_file(path: Path) -> bool:
    """Matched by column names, so a file that a spreadsheet saved again with quotes or semicolons is included."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(4096)
    return all(name.encode() in header for name in _MARKER_COLUMNS)


def find_page_tables(directory: Path) -> list[Path]:
    return list(filter(is_page_file, files_ending(directory, (".csv",))))
