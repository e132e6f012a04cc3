"""The labelling page: one HTML file that contains its clips, styles and script."""

import hashlib
from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined

from sertool.audio_clips import CLIP_MIME_TYPE
from sertool.corpora.own.manifest_table import build_table
from sertool.corpora.own.page_table import PAGE_HEADER
from sertool.formats.manifest import Clip
from sertool.formats.shards import digest
from sertool.labelling.utterances import Utterance
from sertool.report.render.spreadsheet import csv_line
from sertool.report.text import clock, printable

_SCRIPT_FILES = ("progress.js", "table.js", "page.js")


class EncodedUtterance(NamedTuple):
    utterance: Utterance
    audio: bytes


def render_page(encoded_utterances: Sequence[EncodedUtterance], classes: Sequence[str]) -> str:
    utterances = [utterance for utterance, _ in encoded_utterances]
    clips = [
        _describe_clip(utterance, audio) | {"csvPrefix": prefix}
        for (utterance, audio), prefix in zip(encoded_utterances, _build_csv_prefixes(utterances), strict=True)
    ]
    data = {"classes": list(map(printable, classes)), "clips": clips, "csvHeader": csv_line(PAGE_HEADER)}
    script, style = "\n".join(map(_read_resource, _SCRIPT_FILES)), _read_resource("page.css")
    environment = Environment(autoescape=True, undefined=StrictUndefined, keep_trailing_newline=True)
    return environment.from_string(_read_resource("page.html")).render(
        # Browsers share localStorage between local files, so the key must depend on the content.
        data=data | {"storageKey": f"sertool-label/{digest(clips)}"},
        script=script,
        style=style,
        script_hash=_compute_csp_hash(script),
        style_hash=_compute_csp_hash(style),
    )


def _describe_clip(utterance: Utterance, audio: bytes) -> dict[str, object]:
    clip = utterance.clip
    location = [Path(clip.path).name, clip.end and clock(clip.start or 0), clip.channel and f"channel {clip.channel}"]
    return {
        "title": printable(" · ".join(str(part) for part in location if part)),
        "text": _format_transcript(utterance),
        "prediction": printable(utterance.prediction or ""),
        "confidence": utterance.scores.get(utterance.prediction or ""),
        "audio": f"data:{CLIP_MIME_TYPE};base64,{b64encode(audio).decode()}",
    }


def _format_transcript(utterance: Utterance) -> str:
    return printable(" ".join((utterance.text or "").split()))


def _build_csv_prefixes(utterances: Sequence[Utterance]) -> list[str]:
    """Each row of labels.csv, up to its `emotion` column. Existing labels, ratings and votes are omitted."""
    id_counts = Counter(utterance.clip.id for utterance in utterances)
    clips = []
    for utterance in utterances:
        clip = utterance.clip
        clip_id = clip.id if id_counts[clip.id] == 1 else ""  # `fetch` derives an empty id from the path
        fields = {name: getattr(clip, name) for name in ("start", "end", "channel", "language", "gender", "synthetic")}
        clips.append(Clip(clip_id, clip.path, clip.corpus, utterance.speaker, **fields))
    header, *rows = build_table(clips)
    prefixes = []
    for utterance, row in zip(utterances, rows, strict=True):
        cells = dict(zip(header, row, strict=True))
        cells |= {"text": _format_transcript(utterance), "model_prediction": utterance.prediction}
        prefixes.append(csv_line(cells[name] for name in PAGE_HEADER[:-2]).removesuffix("\n"))
    return prefixes


def _read_resource(name: str) -> str:
    return files("sertool.labelling").joinpath(name).read_text(encoding="utf-8")


def _compute_csp_hash(source: str) -> str:
    return "sha256-" + b64encode(hashlib.sha256(source.encode()).digest()).decode()
