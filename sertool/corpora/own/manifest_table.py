"""A manifest as a label table that `fetch --from` reads back unchanged."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from sertool.corpora.own.columns import Entry
from sertool.corpora.sheets import Sheet
from sertool.errors import SertoolError
from sertool.formats.field_names import RATINGS, plain_name
from sertool.formats.manifest import FIELDS, Clip, span_suffix
from sertool.formats.rating_scales import Scale, parse_scales

JSON_COLUMN = "sertool_fields"  # the fields that have no column of their own, as a JSON object
HEADER = (
    *("path", "start", "end", "channel", "speaker", "emotion", "assumed_neutral", "language", "gender"),
    *("corpus", "id", JSON_COLUMN),
)
_TITLES = {plain_name(title): title for title in HEADER}
_FORMULA_ESCAPE = re.compile(r"^'(?=\s*[-=+@])")
_SPAN_SUFFIX = re.compile(r"(@[\d.e-]+)?(#\d+)?$")


def build_table(clips: Sequence[Clip]) -> Iterator[list[object]]:
    """The header, then one row for each clip."""
    ratings = [name for name in RATINGS if any(name in (clip.ratings or ()) for clip in clips)]
    extras = dict.fromkeys(
        name
        for clip in clips
        for name, value in clip.extra.items()
        if _is_cell_text(name)
        and _is_cell_text(value)
        and name.lower() not in FIELDS
        and plain_name(name) not in (*_TITLES, *RATINGS)
    )
    yield [*HEADER, *ratings, *extras]
    for clip in clips:
        fields = {name: value for name, value in clip.to_row().items() if value is not None or name in clip.extra}
        del fields["format"]
        other_ratings = dict(fields.pop("ratings", {}))
        cells = {name: other_ratings.pop(name, None) for name in ratings}
        cells |= {name: fields.pop(name, None) for name in ("start", "end", "channel", "assumed_neutral")}
        cells |= {name: fields.pop(name) for name in (*HEADER, *extras) if _is_cell_text(fields.get(name))}
        fields |= {"ratings": other_ratings} if other_ratings else {}
        cells[JSON_COLUMN] = json.dumps(fields) if fields else None
        yield [cells.get(name) for name in (*HEADER, *ratings, *extras)]


def _is_cell_text(value: object) -> bool:
    """Whether the value survives being written to a cell and read back."""
    return isinstance(value, str) and value.isprintable() and value == value.strip() != "" and value[0] != "'"


def unpack_manifest_table(sheet: Sheet) -> Sheet:
    """Undo the formula escapes, and move `corpus` and `id` into JSON_COLUMN. Any other table is returned as it is."""
    header = [_TITLES.get(plain_name(title)) or _FORMULA_ESCAPE.sub("", title) for title in sheet.header]
    if JSON_COLUMN not in header:
        return sheet
    kept_indices, rows = [index for index, title in enumerate(header) if title not in ("corpus", "id")], []
    for line, row in sheet.rows:
        cells = [_FORMULA_ESCAPE.sub("", cell) for cell in row]
        named_cells = dict(zip(header, cells, strict=True))
        try:
            fields = {name: named_cells.get(name) for name in ("corpus", "id")}
            fields |= json.loads(named_cells[JSON_COLUMN] or "{}")
            parse_scales(fields.get("rating_scales"))
        except (ValueError, TypeError) as error:
            raise SertoolError(f"{sheet.place(line)}: invalid JSON object under {JSON_COLUMN} ({error})") from None
        for name in fields.keys() & {*header} & {"path", "speaker", "emotion", "language", "gender"}:
            value = fields.pop(name)
            cells[header.index(name)] = named_cells[name] or str(value)
        cells[header.index(JSON_COLUMN)] = json.dumps(fields)
        rows.append((line, [cells[index] for index in kept_indices]))
    return sheet._replace(header=[header[index] for index in kept_indices], rows=rows)


def get_stored_fields(entry: Entry) -> dict[str, Any]:
    """Empty for a row of any other table."""
    return json.loads(entry.extra.get(JSON_COLUMN, "{}"))


def get_stored_scales(entry: Entry) -> dict[str, Scale]:
    return parse_scales(get_stored_fields(entry).get("rating_scales")) or {}


def restore_fields(clips: list[Clip], stored_fields: list[dict[str, Any]]) -> list[Clip]:
    """A single corpus takes the name given to `fetch`. Several keep their names, so their speakers stay distinct."""
    keep_corpus = len({fields.get("corpus") or None for fields in stored_fields} - {None}) > 1
    restored: dict[str, Clip] = {}
    for clip, fields in zip(clips, stored_fields, strict=True):
        if fields:
            clip = _restore_clip(clip, fields, keep_corpus)
        if restored.setdefault(clip.id, clip) is not clip:
            raise SertoolError(f"id {clip.id!r} is in two rows of the table; empty the id of the row that was added")
    return list(restored.values())


def _restore_clip(clip: Clip, fields: dict[str, Any], keep_corpus: bool) -> Clip:
    stored_corpus, clip_id = fields["corpus"], fields["id"] or clip.id
    corpus = stored_corpus if keep_corpus and stored_corpus else clip.corpus
    if clip_id.startswith(f"{stored_corpus}/"):
        clip_id = corpus + clip_id.removeprefix(stored_corpus)
    if not clip_id.endswith(suffix := span_suffix(clip.start, clip.end, clip.channel)):  # the times were edited
        clip_id = _SPAN_SUFFIX.sub("", clip_id, count=1) + suffix
    extra = {name: value for name, value in fields.items() if name not in FIELDS} | clip.extra
    extra.pop(JSON_COLUMN, None)
    return replace(
        clip,
        id=clip_id,
        corpus=corpus,
        label=fields.get("label"),
        parent=fields.get("parent"),
        synthetic=fields.get("synthetic") is True,
        ratings=(fields.get("ratings") or {}) | (clip.ratings or {}) or None,
        extra=extra,
    )
