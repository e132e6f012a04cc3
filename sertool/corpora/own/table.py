"""A user's label table to manifest rows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

from sertool.audio.files import find_audio_files
from sertool.corpora.missing_audio import get_duration_or_infinity, raise_or_skip_errors
from sertool.corpora.own.audio_paths import AudioPaths
from sertool.corpora.own.clips import own_clip, with_ids
from sertool.corpora.own.columns import Columns, Entry
from sertool.corpora.own.label_sources import Labels
from sertool.corpora.own.manifest_table import get_stored_fields, get_stored_scales, restore_fields
from sertool.corpora.own.page_table import is_page_table
from sertool.corpora.own.raters import mark_assumed_neutral, one_for_each_rater, with_answers
from sertool.corpora.own.regions import align_regions
from sertool.corpora.own.scales import attach_scales, check_ratings
from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.formats.rating_scales import Scale
from sertool.phrases import counted, some
from sertool.progress import log

_END_SLACK_SECONDS = 1.0  # for times that were rounded up


def import_table(
    name: str, labels: Labels, audio: Path | None, columns: Columns, scales: Mapping[str, Scale], skip_bad: bool
) -> list[Clip]:
    files = AudioPaths(audio or labels.root)
    candidates = cache(files.candidates)
    rows, missing = [], []
    for entry in (entry for sheet in labels.sheets for entry in columns.entries(name, sheet)):
        cell = entry.cells["path"]
        paths = candidates(cell)
        if len(paths) > 1:
            raise SertoolError(f"{entry.where}: {cell!r} could be {paths[0]} or {paths[1]}; write more of its path")
        if paths:
            rows.append((paths[0], entry))
        else:
            missing.append(
                f"{cell!r} ({entry.where.removeprefix(f'{labels.source}/').replace(f'{labels.source}:', 'line ')})"
            )
    if missing:
        problem = f"{labels.source}: no audio file in {files.root} for {counted(len(missing), 'row')}: {some(missing)}"
        if not rows:
            raise SertoolError(f"{problem}; --audio names the folder, and --column path=NAME the column")
        raise_or_skip_errors(problem, skip_bad)
    if not rows:
        raise SertoolError(f"{labels.source}: no rows below the header, or none that --where picks")
    check_ratings((entry, {**get_stored_scales(entry), **scales}) for _, entry in rows)
    groups: dict[tuple[Path, float, float | None, int | None], list[Entry]] = defaultdict(list)
    for path, entry in align_regions(rows):
        start, end, channel = entry.part
        groups[path, start or 0, end, channel].append(entry)
    answers = {key: one_for_each_rater(entries) for key, entries in groups.items()}
    if repeats := sum(map(len, groups.values())) - sum(map(len, answers.values())):
        log.info("%s: dropped %s", name, counted(repeats, "repeated row"))
    rows_are_raters = any(len(entries) > 1 for entries in answers.values())
    placed = []
    for (path, *_), entries in answers.items():
        start, end, channel = entries[0].part
        clip = replace(own_clip(name, path, entries[0].cells), start=start, end=end, channel=channel)
        clip = with_answers(clip, entries, rows_are_raters=rows_are_raters)
        placed.append((entries[0].where, mark_assumed_neutral(clip) if entries[0].assumed_neutral else clip))
    _check_spans(placed)
    found = [clip for _, clip in placed]
    if not all(map(is_page_table, labels.sheets)):  # a labelling page holds only a sample of the recordings
        _report_orphans(name, found, files)
    _report_padded_speakers(name, found)
    first_entries = [entries[0] for entries in answers.values()]
    clips = restore_fields(with_ids(found, files.root), list(map(get_stored_fields, first_entries)))
    return [
        attach_scales(clip, {**get_stored_scales(entry), **scales})
        for clip, entry in zip(clips, first_entries, strict=True)
    ]


def _check_spans(placed: list[tuple[str, Clip]]) -> None:
    """Catches times in milliseconds or samples, which would otherwise select the wrong audio."""
    get_duration = cache(get_duration_or_infinity)
    for where, clip in placed:
        if clip.start or clip.end:
            seconds = get_duration(clip.path)
            if (clip.start or 0) >= seconds or (clip.end or 0) > seconds + _END_SLACK_SECONDS:
                raise SertoolError(
                    f"{where}: runs to {clip.end or clip.start:g} s, but {Path(clip.path).name} lasts {seconds:.2f} s; "
                    "start and end are in seconds"
                )


def _report_orphans(name: str, clips: list[Clip], files: AudioPaths) -> None:
    listed = {Path(clip.path) for clip in clips}
    folders = {path.parent for path in listed}
    outside = {folder for folder in folders if not folder.is_relative_to(files.root)}
    nearby = {path for folder in outside for path in find_audio_files(folder)}.union(
        files.audio if folders - outside else ()
    )
    if orphans := sorted(nearby - listed):
        names = [path.relative_to(files.root) if path.is_relative_to(files.root) else path for path in orphans]
        log.warning("%s: %s not in the table: %s", name, counted(len(orphans), "audio file"), some(names))


def _report_padded_speakers(name: str, clips: list[Clip]) -> None:
    numbers = defaultdict(set)
    for clip in clips:
        if clip.speaker and clip.speaker.isdecimal():
            numbers[clip.speaker.lstrip("0")].add(clip.speaker)
    for alike in map(sorted, numbers.values()):
        if len(alike) > 1:
            log.warning("%s: speakers %s are kept apart; if they are one person, spell them alike", name, some(alike))
