"""`report`: predictions to tables and figures."""

import os
import shutil
import sys
from base64 import b64encode
from collections.abc import Iterable, Sequence
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import Any

from sertool.errors import UsageError, unknown_name
from sertool.formats.atomic import PathLike, output_file, write_text
from sertool.formats.jsonlines import Row
from sertool.formats.outputs import check_output
from sertool.formats.signatures import append_trailer
from sertool.methods.solvers import describe_solver
from sertool.progress import log
from sertool.report.captions import add_model_caption
from sertool.report.date_filter import DateFilter
from sertool.report.failures import build_failure_tables
from sertool.report.gate import check_floor
from sertool.report.layout import Depth
from sertool.report.notes import notes
from sertool.report.recording_tables import recording_tables
from sertool.report.render import latex, markdown, records
from sertool.report.summary import Summary, summarize
from sertool.report.table_selection import select_table
from sertool.report.tables import tables
from sertool.report.text import printable
from sertool.scoring.metrics import METRICS

FORMATS = ("table", "json", "csv", "markdown", "latex", "html")
_TEXT_FORMATS = ("table", "markdown", "latex")
FIGURE_FORMATS = ("pdf", "svg", "png")
_SUFFIXES = {name: name for name in FORMATS} | {"md": "markdown", "tex": "latex", "htm": "html"}
_FEW_RESULTS = 3  # up to this many are shown in full without being asked
Predictions = PathLike | Iterable[PathLike] | Row | Iterable[Row]


def scores(
    predictions: Predictions,
    *,
    sort: str | None = None,
    by: str | Sequence[str] = (),
    suspects: int | None = None,
    since: str | date | None = None,
) -> Row:
    """What `--format json` writes, as a dict. Nothing is written."""
    return records.record(_summary(*_files_or_rows(predictions), "uar", sort, by, suspects, since))


def report(
    predictions: Predictions = (),
    output: PathLike | None = None,
    *,
    format: str | None = None,
    metric: str = "uar",
    sort: str | None = None,
    by: str | Sequence[str] = (),
    suspects: int | None = None,
    since: str | date | None = None,
    table: str | None = None,
    embed_audio: bool = False,
    details: bool = False,
    figures: PathLike | None = None,
    figure_format: str = "pdf",
    fail_under: float | None = None,
) -> None:
    """Report on prediction files (stdin if there are none) or rows, to `output` (stdout if None).

    A UAR below `fail_under` raises SertoolError, after the report has been written.
    """
    sources, rows = _files_or_rows(predictions)
    file = output_file(output)
    format = format or _format_for(file)
    for kind, name, choices in (
        ("format", format, FORMATS),
        ("metric", metric, METRICS),
        ("figure format", figure_format, FIGURE_FORMATS),
    ):
        if name not in choices:
            raise unknown_name(kind, name, choices)
    if fail_under is not None and not 0 <= fail_under <= 100:
        raise UsageError(f"--fail-under {fail_under:g}: expected a UAR in percent, from 0 to 100")
    if figures and Path(figures).exists() and not Path(figures).is_dir():
        raise UsageError(f"{figures}: is not a folder; --figures writes several files")
    if table is not None and format not in _TEXT_FORMATS:
        raise UsageError(f"--table {table}: needs --format table, markdown or latex, not {format}")
    if embed_audio and format != "html":
        raise UsageError(f"--embed-audio: needs --format html or -o FILE.html, not {format}")
    check_output(file, "a report", sources)

    summary = _summary(sources, rows, metric, sort, by, suspects, since)
    charts = []
    if figures or (format == "html" and summary.judged):
        from sertool.report.figures.gallery import charts_of, save_charts

        charts = charts_of(summary, confusions=bool(figures))
        if figures:
            save_charts(charts, Path(figures), figure_format)
    if format == "html":
        from sertool.report.render import html
        from sertool.report.render.recordings_page import AudioOptions

        audio = AudioOptions(file.parent if file else Path(), _encode_clip_url if embed_audio else None)
        text = html.render(summary, charts, details, audio)
    else:
        text = _text(summary, format, details, table, on_terminal=file is None and sys.stdout.isatty())
    # A table on stdout is for reading. The other formats' trailers are comments, and stdout may be redirected.
    write_text([append_trailer(text, format) if file or format != "table" else text], file)
    if fail_under is not None:
        check_floor(summary, fail_under)


def _encode_clip_url(path: str, start: float, end: float, channel: int | None) -> str | None:
    from sertool.audio.files import AudioError
    from sertool.audio_clips import CLIP_MIME_TYPE, encode_clip

    try:
        return f"data:{CLIP_MIME_TYPE};base64,{b64encode(encode_clip(path, start, end, channel)).decode()}"
    except AudioError as error:
        log.warning("%s; its moment at %.1f s is not embedded", error, start)
        return None


def _files_or_rows(predictions: Predictions) -> tuple[list[Path], Iterable[Row] | None]:
    given: Iterable[Any] = [predictions] if isinstance(predictions, str | os.PathLike | dict) else predictions
    items = iter(given)
    first = list(islice(items, 1))
    # An empty list is no files, and so stdin. An empty stream of rows must not wait on the keyboard.
    if isinstance(first[0], str | os.PathLike) if first else isinstance(given, Sequence):
        return [Path(path) for path in chain(first, items)], None
    return [], chain(first, items)


def _summary(
    sources: list[Path],
    rows: Iterable[Row] | None,
    metric: str,
    sort: str | None,
    by: str | Sequence[str],
    suspects: int | None,
    since: str | date | None,
) -> Summary:
    if suspects is not None and suspects < 1:
        raise UsageError(f"--suspects {suspects}: expected the number of clips to list, 1 or more")
    fields = [by] if isinstance(by, str) else list(dict.fromkeys(by))
    return summarize(
        sources,
        rows,
        describe_solver=describe_solver,
        metric=metric,
        sort=sort,
        by=fields,
        suspects=suspects,
        date_filter=None if since is None else DateFilter(since),
    )


def _format_for(file: Path | None) -> str:
    suffix = file.suffix.lower().removeprefix(".") if file else ""
    if suffix in FIGURE_FORMATS:
        raise UsageError(f"{file}: a report is text; save its pictures with --figures DIR --figure-format {suffix}")
    return _SUFFIXES.get(suffix, "table")


def _text(summary: Summary, format: str, details: bool, table_name: str | None, on_terminal: bool) -> str:
    if format == "json":
        return records.render_json(summary)
    if format == "csv":
        return "".join(records.render_csv(summary))
    depth = Depth.HEADLINE if format == "table" else Depth.BREAKDOWN
    if details or table_name is not None or len(summary.scored) <= _FEW_RESULTS:
        depth = Depth.SINGLE_RESULT
    shown, remarks = [table for table in tables(summary) if table.depth <= depth], notes(summary)
    if summary.recordings:
        at = len(shown) if summary.judged else 0
        shown[at:at] = recording_tables(summary.recordings, details)
    if format == "latex":
        shown = [add_model_caption(table, summary.results) for table in shown]
    shown += build_failure_tables(summary.failures, details)
    if table_name is not None:
        shown = [select_table(shown, table_name)]
        while remarks:  # they qualify the table's figures, so they go to stderr
            log.info("%s", printable(remarks.pop(0)))
    if format != "table":
        return (markdown if format == "markdown" else latex).render(shown, remarks)

    from sertool.report.render import terminal

    if depth == Depth.HEADLINE:
        remarks.append("--details adds confusion matrices and the scores by class, gender and speaker.")
    return terminal.render(shown, remarks, shutil.get_terminal_size().columns if on_terminal else 80, on_terminal)
