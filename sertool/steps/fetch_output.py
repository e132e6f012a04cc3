"""`fetch -o`: the manifest as JSON Lines, or as a CSV table to label in a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

from sertool.corpora.own.manifest_table import HEADER, build_table
from sertool.errors import UsageError
from sertool.formats.atomic import write_text
from sertool.formats.manifest import Clip, write_manifest
from sertool.formats.outputs import check_output
from sertool.phrases import counted
from sertool.report.render.spreadsheet import csv_line


def check_fetch_output(output: Path | None, inputs: Sequence[Path]) -> None:
    suffix = output.suffix.lower() if output else ""
    if suffix in (".tsv", ".xlsx", ".xls"):
        raise UsageError(f"{output}: fetch writes JSON Lines or CSV; give -o the suffix .jsonl or .csv")
    if not (output and suffix == ".csv" and _read_existing_text(output).startswith(",".join(HEADER))):
        check_output(output, "a manifest table" if suffix == ".csv" else "a manifest", inputs)


def write_clips(clips: Sequence[Clip], output: Path | None) -> None:
    if output is None or output.suffix.lower() != ".csv":
        write_manifest(clips, output)
        return
    lines = [csv_line(row) for row in build_table(clips)]
    # The table exists to have labels typed into it, so its header alone does not show that it may be replaced.
    if lost_lines := set(_read_existing_text(output).splitlines()) - {line.rstrip("\n") for line in lines}:
        raise UsageError(
            f"{output}: replacing it would lose {counted(len(lost_lines), 'line')} that may hold your edits; "
            "name another file to write, or remove this one"
        )
    write_text(lines, output)


def _read_existing_text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""
