"""The labels that `--from` points at, in whatever form, as tables."""

from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from sertool.corpora.own.columns import Columns
from sertool.corpora.own.kaldi import read_kaldi
from sertool.corpora.own.label_studio import read_json_export, unpack_csv_export
from sertool.corpora.own.manifest_table import unpack_manifest_table
from sertool.corpora.own.page_table import find_page_tables
from sertool.corpora.own.tiers import read_tiers
from sertool.corpora.sheets import HEADER_WITHIN, Sheet, read_sheets
from sertool.errors import SertoolError


class Labels(NamedTuple):
    source: Path
    sheets: list[Sheet]
    root: Path  # where their audio is, unless --audio says otherwise


def read_labels(
    name: str, source: Path, columns: Columns, tier: str | None, mapped: Collection[str], audio_root: Path | None
) -> Labels | None:
    """None for a folder that holds only audio."""
    if (source / "wav.scp").is_file():
        sheet, root = read_kaldi(source, audio_root)
        return Labels(source, [sheet], root)
    if source.is_dir():
        tables = [] if tier else find_page_tables(source)
        sheets = [sheet for path in tables for sheet in _read_table(path, columns, mapped)]
        sheets = sheets or read_tiers(name, source, tier, mapped)
        return Labels(source, sheets, source) if sheets else None
    if source.suffix.lower() == ".json":
        return Labels(source, [read_json_export(source, mapped)], source.parent)
    return Labels(source, _read_table(source, columns, mapped), source.parent)


def append_tables(labels: Labels, paths: list[Path], columns: Columns) -> Labels:
    """For other raters' files from a labelling page, whose audio paths are absolute."""
    return labels._replace(sheets=labels.sheets + [sheet for path in paths for sheet in _read_table(path, columns, ())])


def _read_table(source: Path, columns: Columns, mapped: Collection[str]) -> list[Sheet]:
    sheets = [unpack_manifest_table(unpack_csv_export(sheet, mapped)) for sheet in read_sheets(source, columns.score)]
    if not sheets:
        raise SertoolError(
            f"{source}: no header with a column of audio files (such as path, file or file_id) "
            f"in the first {HEADER_WITHIN} rows; name it with --column path=NAME"
        )
    return sheets
