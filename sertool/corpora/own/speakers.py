"""`--speakers TABLE`: facts about each speaker, joined on to their clips."""

from dataclasses import replace
from pathlib import Path

from sertool.corpora.own.columns import other_columns
from sertool.corpora.sheets import read_sheets
from sertool.errors import SertoolError
from sertool.formats.field_names import NAMES, find_fields, header_score
from sertool.formats.field_values import clean_gender, clean_speaker, clean_word, speaker_key
from sertool.formats.manifest import Clip
from sertool.phrases import counted, some
from sertool.progress import log

_NAMES = {"speaker": [*NAMES["speaker"], ["id"], ["name"]], "gender": NAMES["gender"], "language": NAMES["language"]}
Facts = tuple[str | None, str | None, dict[str, str]]  # gender, language and the other columns


def with_speakers(name: str, clips: list[Clip], table: Path) -> list[Clip]:
    """What a clip already says is kept."""
    facts = _read(name, table)
    speakers = sorted({clip.speaker for clip in clips if clip.speaker})
    keys = {speaker: speaker_key(speaker) for speaker in speakers}
    # A spreadsheet turns 007 into 7, so a row that fits no speaker exactly is matched without leading zeros.
    spare = {key.lstrip("0"): facts[key] for key in sorted(facts.keys() - keys.values())}
    rows = {speaker: facts.get(key) or spare.get(key.lstrip("0")) for speaker, key in keys.items()}
    missing = [speaker for speaker in speakers if not rows[speaker]]
    if missing == speakers:
        cause = f"are {some(speakers)}" if speakers else "are not named; see --pattern, --layout and --column"
        raise SertoolError(f"{table}: no row fits a speaker of {name}, whose speakers {cause}")
    if missing:
        log.warning("%s: no row in %s for %s: %s", name, table.name, counted(len(missing), "speaker"), some(missing))
    joined = []
    for clip in clips:
        gender, language, extra = rows.get(clip.speaker or "") or (None, None, {})
        joined.append(
            replace(clip, gender=clip.gender or gender, language=clip.language or language, extra=extra | clip.extra)
        )
    return joined


def _read(name: str, table: Path) -> dict[str, Facts]:
    facts: dict[str, Facts] = {}
    for sheet in read_sheets(table, lambda row: header_score(row, _NAMES, "speaker")):
        try:
            found = find_fields(sheet.header, _NAMES, {"start": [], "end": []})
        except ValueError as error:
            raise SertoolError(f"{sheet.name}: {error}") from None
        kept = other_columns(name, sheet, found)
        for line, row in sheet.rows:
            cells = {field: row[places[0]] for field, places in found.items()}
            extra = {title: row[i] for title, i in kept.items() if row[i]}
            these = (clean_gender(cells.get("gender")), clean_word(cells.get("language")), extra)
            if (speaker := clean_speaker(cells["speaker"])) and facts.setdefault(speaker_key(speaker), these) != these:
                raise SertoolError(f"{sheet.place(line)}: speaker {speaker!r} has an earlier row that says otherwise")
    if not facts:
        raise SertoolError(f"{table}: no rows under a header with a speaker column")
    return facts
