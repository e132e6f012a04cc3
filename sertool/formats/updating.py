"""Incremental updates of a predictions file."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from sertool.formats.atomic import write_text
from sertool.formats.jsonlines import Row, is_empty_file, read_rows_and_lines, to_line
from sertool.formats.locking import lock_file
from sertool.formats.manifest import Clip
from sertool.formats.shards import digest
from sertool.progress import log

_SUMMARY_FIELDS = ("id", "path", "stamp", "prediction", "error", "update_error", "start", "duration")


class _ClipKey(NamedTuple):
    """An id may be relative to its corpus's directory, so it does not identify a file without the path."""

    id_digest: str
    path: str


def stamp_of(clip: Clip, options: str) -> str:
    """A digest of the id, then one of what the clip's rows depend on: its fields, its file and `options`."""
    try:
        status = os.stat(clip.path)  # noqa: PTH116
        file_version = [status.st_size, status.st_mtime_ns]
    except OSError:
        file_version = []
    fields = {name: str(value) for name, value in clip.to_row().items() if name not in ("path", "format")}
    return f"{digest(clip.id)}-{digest([fields, file_version, options])}"


def update(
    output: Path,
    clips: Sequence[Clip],
    compute_stamp: Callable[[Clip], str],
    predict: Callable[[list[Clip]], Iterable[Any]],
) -> list[Row]:
    """Predict the clips that are new, changed or failed, keep every other row, and return the new rows.

    A failure is returned, as a row with `error`, only once for each stamp.
    """
    journal_path = output.with_name(f".{output.name}.partial")
    output.parent.mkdir(parents=True, exist_ok=True)
    with lock_file(output):
        stored: dict[_ClipKey, list[Row]] = defaultdict(list)
        for _, _, row, line in read_rows_and_lines([output]) if output.exists() and not is_empty_file(output) else ():
            stored[_get_key(row)].append(_summarize_row(row, line.rstrip() + "\n"))
        stored |= {_get_key(rows[0]): list(map(_summarize_row, rows)) for rows in _read_journal(journal_path)}

        stamps = {clip: compute_stamp(clip) for clip in clips}
        _follow_moved_files(stored, stamps)
        pending = [clip for clip in clips if not _is_current(stored, clip, stamps[clip])]
        new_rows: list[Row] = []
        with journal_path.open("a", encoding="ascii") as journal:
            for key, group in groupby(predict(pending) if pending else (), _get_key):
                old_rows = stored[key]
                stored[key], rows = _merge_rows(old_rows, list(group))
                if not _has_failed(rows):
                    # The leading newline ends any line that a killed run left incomplete.
                    print(f"\n{json.dumps(rows)}", file=journal, flush=True)
                elif _has_failed(old_rows) and old_rows[0].get("stamp") == rows[0]["stamp"]:
                    continue
                new_rows += rows
        write_text((row["line"] for rows in stored.values() for row in rows), output)
        journal_path.unlink()
    log.info("%s: %d new or changed, of %d in all", output, len({*map(_get_key, new_rows)}), len(stored))
    return new_rows


def _summarize_row(row: Row, line: str = "") -> Row:
    """The form of a stored row: the fields that are read here, and its text. Parsed whole, it is far larger."""
    return {name: row[name] for name in _SUMMARY_FIELDS if name in row} | {"line": line or to_line(row)}


def _amend_row(summary: Row, **fields: str) -> Row:
    return _summarize_row(json.loads(summary["line"]) | fields)


def _get_key(row: Row) -> _ClipKey:
    """The windows of a clip have ids of their own and share its stamp. A row may have no stamp."""
    return _ClipKey(str(row.get("stamp") or digest(row.get("id"))).partition("-")[0], str(row.get("path")))


def _has_failed(rows: Sequence[Row]) -> bool:
    return any("error" in row or "update_error" in row for row in rows)


def _is_current(stored: dict[_ClipKey, list[Row]], clip: Clip, stamp: str) -> bool:
    """A failed clip is retried, since permissions or a mount can change while its stamp does not."""
    if not (rows := stored.get(_ClipKey(digest(clip.id), clip.path))) or "prediction" not in rows[-1]:
        return False
    if not os.path.exists(clip.path):  # noqa: PTH110
        return "error" not in rows[-1]
    return rows[0].get("stamp") == stamp and not _has_failed(rows)


def _follow_moved_files(stored: dict[_ClipKey, list[Row]], stamps: dict[Clip, str]) -> None:
    """A clip whose stamp is stored under a path that no longer exists was moved, and must not count twice."""
    key_by_stamp = {rows[0].get("stamp"): key for key, rows in stored.items()}
    for clip, stamp in stamps.items():
        key, old_key = _ClipKey(digest(clip.id), clip.path), key_by_stamp.get(stamp)
        if key not in stored and old_key in stored and not os.path.exists(old_key.path):  # noqa: PTH110
            stored[key] = [_amend_row(row, path=clip.path) for row in stored.pop(old_key)]


def _merge_rows(old_rows: list[Row], new_rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """The rows to store and the rows to return. A damaged file never replaces results that cover more audio."""
    last_row = new_rows[-1]
    old_seconds, new_seconds = _get_covered_seconds(old_rows), _get_covered_seconds(new_rows)
    if not ("error" in last_row or last_row.get("cut_off")) or new_seconds >= old_seconds:
        return list(map(_summarize_row, new_rows)), new_rows
    cause = last_row.get("error") or f"truncated from {old_seconds:g} s to {new_seconds:g} s"
    kept_rows = [_amend_row(row, stamp=last_row["stamp"], update_error=cause) for row in old_rows]
    return kept_rows, [last_row | {"error": f"{cause}; its earlier rows are kept"}]


def _get_covered_seconds(rows: Sequence[Row]) -> float:
    """Where the last row without an error ends, or -1 if there is none."""
    return max(((row.get("start") or 0) + (row.get("duration") or 0) for row in rows if "error" not in row), default=-1)


def _read_journal(path: Path) -> Iterator[list[Row]]:
    """The rows of each clip that a killed run finished. Failures are not journaled, as nobody was told of them."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue
