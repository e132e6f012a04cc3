"""Label Studio's JSON, JSON-MIN and CSV exports as a label table, with a row for each annotator and region."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from sertool.audio.files import SUFFIXES
from sertool.corpora.own.clips import is_auxiliary_name, mostly_emotions
from sertool.corpora.sheets import Sheet, read_lines, sheet_of
from sertool.errors import SertoolError
from sertool.formats.field_names import NAMES, plain_name
from sertool.phrases import some

_BOOKKEEPING = frozenset({"id", "annotation_id", "created_at", "updated_at", "lead_time"})
_REGION_KEYS = ("start", "end", "channel")
_CHANNEL = "region channel"  # counted from 1; a task's data may have its own "channel"
Record = dict[str, Any]  # one annotation, as JSON-MIN holds it


def read_json_export(path: Path, mapped: Collection[str]) -> Sheet:
    try:
        tasks = json.loads("\n".join(read_lines(path)))
        if isinstance(tasks, dict) and tasks.keys() & {"data", "annotation_id", "annotator"}:
            tasks = [tasks]
        records = [(f"{path}, task {n}", record) for n, task in enumerate(tasks, 1) for record in _annotations(task)]
        return _sheet(path, records, mapped)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        cause = error if isinstance(error, ValueError) else "expected a list of tasks"
        raise SertoolError(f"{path}: not a Label Studio export ({cause})") from None


def unpack_csv_export(sheet: Sheet, mapped: Collection[str]) -> Sheet:
    """Its regions are JSON inside a cell. Any other table is returned as it is."""
    if not {"annotation_id", "lead_time"} <= set(sheet.header):
        return sheet
    records = []
    for line, row in sheet.rows:
        try:
            cells = [json.loads(cell) if cell.startswith(("[{", '["', '{"')) else cell for cell in row]
        except ValueError as error:
            raise SertoolError(f"{sheet.place(line)}: a cell is not whole JSON ({error})") from None
        records.append((sheet.place(line), dict(zip(sheet.header, cells, strict=True))))
    try:
        return _sheet(sheet.name, records, mapped)
    except (ValueError, TypeError) as error:
        raise SertoolError(f"{sheet.name}: not a Label Studio export ({error})") from None


def _annotations(task: Record) -> Iterator[Record]:
    if "data" not in task:
        yield task
        return
    data = {name: _text(value) for name, value in task["data"].items()}
    annotations = [annotation for annotation in task.get("annotations", ()) if not annotation.get("was_cancelled")]
    for annotation in annotations or [{}]:
        results = [result for result in annotation.get("result", ()) if "from_name" in result]  # a relation has none
        # The results of one region share its id, and only some of them repeat its times and channel.
        regions: dict[str, Record] = defaultdict(dict)
        for result in (result for result in results if result.get("id")):
            regions[result["id"]] |= {key: value for key, value in result["value"].items() if key in _REGION_KEYS}
        controls = defaultdict(list)
        for result in results:
            controls[result["from_name"]].append(regions.get(result.get("id"), {}) | result["value"])
        author = annotation.get("completed_by")
        yield data | controls | {"annotator": author["id"] if isinstance(author, dict) else author}


def _sheet(name: Path | str, records: list[tuple[str, Record]], mapped: Collection[str]) -> Sheet:
    rows = [(location, cells) for location, record in records for cells in _build_rows(location, record, mapped)]
    # Every region has channel 0 unless the project displays the channels separately.
    if all(cells.get(_CHANNEL, "1") == "1" for _, cells in rows):
        rows = [(location, {key: cells[key] for key in cells if key != _CHANNEL}) for location, cells in rows]
    sheet = sheet_of(name, rows)
    columns = {title: [row[index] for _, row in sheet.rows] for index, title in enumerate(sheet.header)}
    # A project names its data fields and controls freely, so the audio and the emotion are found by their values.
    sources = {"channel": _CHANNEL} if _CHANNEL in columns else {}
    titles = set(map(plain_name, columns))
    if not any(titles.intersection(group) for group in NAMES["path"][:3]):
        audio = [title for title, texts in columns.items() if all(map(_is_audio_url, texts))]
        sources |= {"path": audio[0]} if len(audio) == 1 else {}
    if not titles.intersection(NAMES["emotion"][0]):
        emotions = [title for title, texts in columns.items() if mostly_emotions(texts, mapped)]
        emotions = [title for title in emotions if not is_auxiliary_name(title)] or emotions
        sources |= {"emotion": emotions[0]} if len(emotions) == 1 and emotions != ["label"] else {}
    for _, cells in rows:
        cells |= {field: cells.get(title, "") for field, title in sources.items()}
        cells.pop(_CHANNEL, None)
    return sheet_of(name, rows)


def _build_rows(location: str, record: Record, mapped: Collection[str]) -> list[dict[str, str]]:
    """One row for each region, or one for the whole file."""
    regions: dict[tuple[Any, ...], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    file_values: dict[str, list[str]] = defaultdict(list)
    for control in sorted(record.keys() - _BOOKKEEPING):
        for value in record[control] if isinstance(record[control], list) else [record[control]]:
            if isinstance(value, dict) and {"start", "end"} <= value.keys():
                regions[value["start"], value["end"], int(value.get("channel") or 0)][control].append(_text(value))
            else:
                file_values[control].append(_text(value))
    for control, texts in list(file_values.items()):
        if regions and len(texts) > 1:  # per-region values, whose times the flat exports omit
            is_field = any(plain_name(control) in group for groups in NAMES.values() for group in groups)
            if is_field or mostly_emotions(texts, mapped):
                raise SertoolError(
                    f"{location}: {control!r} has per-region values without times ({some(texts)}); "
                    "export the project as full JSON, not JSON-MIN or CSV"
                )
            del file_values[control]

    def join_values(values: dict[str, list[str]]) -> dict[str, str]:
        return {control: "+".join(sorted({*filter(None, texts)})) for control, texts in values.items()}

    return [
        join_values(file_values | values) | {"start": str(start), "end": str(end), _CHANNEL: str(channel + 1)}
        for (start, end, channel), values in regions.items()
    ] or [join_values(file_values)]


def _is_audio_url(text: str) -> bool:
    return any(Path(part).suffix.lower() in SUFFIXES for part in text.split("?"))


def _text(value: Any) -> str:
    if isinstance(value, dict):
        value = next((value[key] for key in ("labels", "choices", "rating", "number", "text") if key in value), None)
    return "+".join(sorted(map(str, value))) if isinstance(value, list) else "" if value is None else str(value)
