"""One page that needs no network. Only a report of recordings has a script, and links to their audio."""

import hashlib
from base64 import b64encode
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from typing import TYPE_CHECKING

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from sertool.phrases import counted
from sertool.report.failures import build_failure_tables
from sertool.report.layout import Depth, Entry, Table, with_interval
from sertool.report.notes import notes
from sertool.report.rating_tables import ccc_entry
from sertool.report.render.recordings_page import AudioOptions, RecordingsPage
from sertool.report.summary import Summary
from sertool.report.tables import tables
from sertool.report.text import clock, printable
from sertool.scoring.metrics import METRICS

if TYPE_CHECKING:
    from sertool.report.figures.chart import Chart

_SCRIPT_FILES = "data.js", "timelines.js", "player.js", "table.js"


def _picture(chart: Chart) -> dict:
    """As an image, an SVG can run nothing and its ids cannot clash with another's."""
    address = "data:image/svg+xml;base64," + b64encode(chart.encoded("svg")).decode()
    width, height = (round(96 * inches) for inches in chart.figure.get_size_inches())
    return {"title": chart.title, "caption": chart.caption, "address": address, "width": width, "height": height}


def _shown(value: object) -> object:
    return printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _headline(summary: Summary) -> dict[str, Entry]:
    marks = "".join(result.cell.configuration.marks for result in (summary.scored or summary.rated)[:1])
    scores = {METRICS[metric] + marks: with_interval(estimate) for metric, estimate in summary.headline.items()}
    ratings = {f"CCC of {name}{marks}": ccc_entry(estimate) for name, estimate in summary.rating_headline.items()}
    return {name: entry._replace(text=f"{entry.text}%") for name, entry in scores.items()} | ratings


def render(summary: Summary, charts: Sequence[Chart], details: bool, audio: AudioOptions) -> str:
    pictures = defaultdict(list)
    for chart in charts:
        pictures[chart.kind].append(_picture(chart))
    by_depth: dict[Depth, list[Table]] = defaultdict(list)
    for table in tables(summary):
        by_depth[table.depth].append(table)
    by_subject = defaultdict(list)
    for table in by_depth[Depth.SINGLE_RESULT]:
        by_subject[table.subject].append(table)
    results = summary.results
    facts = [
        counted(len({result.cell.configuration for result in results}), "configuration"),
        counted(len({result.cell.scenario for result in results}), "scenario"),
        counted(len({run for result in results for run in result.runs}), "run"),
    ]
    recordings = summary.recordings
    if recordings and not summary.judged:
        facts = [counted(len(set(map(recordings.get_path, recordings.file.tolist()))), "recording")]
        facts += (
            [f"{clock(speech)} of speech"]
            if (speech := float(np.nansum(recordings.speech))) and len(recordings.runs) == 1
            else []
        )
    if not results:
        facts = [counted(0, "recording")]
    if summary.failures:
        facts.append(counted(len(summary.failures), "failed file"))
    script = "\n".join(files("sertool.report.render").joinpath(name).read_text("utf-8") for name in _SCRIPT_FILES)
    environment = Environment(
        loader=PackageLoader("sertool.report.render", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("page.html").render(
        facts=facts,
        scored=bool(summary.judged),
        recordings=RecordingsPage(recordings, audio) if recordings else None,
        script=script,
        script_hash=b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        failures=build_failure_tables(summary.failures, details),
        headline=_headline(summary),
        notes=notes(summary),
        scores=by_depth[Depth.HEADLINE],
        breakdowns=by_depth[Depth.BREAKDOWN],
        singles=by_subject,
        pictures=pictures,
    )
