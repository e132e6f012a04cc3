"""The exact markers and headers by which sertool recognises the files that it wrote."""

import csv
import json
import re
import zlib
from pathlib import Path

_HEAD_BYTES = 1 << 16
_TRAILER_TAG = "sertool-report crc32="
_TRAILER_SYNTAX = {"markdown": "<!-- {} -->", "latex": "% {}", "table": "[{}]"}
WEBVTT_TITLE = "sertool"
_SEGMENTS_TAG = "sertool-segments-crc32="
# In RTTM it replaces the last line's unused last field, because several loaders reject comment lines.
_SEGMENTS_SYNTAX = {".rttm": "{}\n", ".vtt": "\nNOTE {}\n", ".textgrid": "! {}\n"}

# The first bytes of each kind. The first match names it.
_MAGIC = {
    "a backbone": rb'.{4}\0{4}\{"__metadata__":\{"sertool":"\{.*?\\"role\\": \\"backbone',
    "a model": rb'.{4}\0{4}\{"__metadata__":\{"sertool":',
    "someone else's weights": rb'.{4}\0{4}\{"',
    "a store": rb"\x89HDF",
    "an ONNX model": rb"\x08.\x12\x07sertool",
    "a report": rb'\{\n  "format": "sertool-report/\d+",\n|% Needs \\usepackage\{booktabs,graphicx\}\.\n'
    rb'|<!doctype html>\n<html lang="en">\n<head>\n(?:<meta [^\n]*>\n){3}<title>sertool report</title>\n',
    "a labelling page": rb'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    rb"<title>sertool label</title>\n",
    "a list of corpora": rb"name +language +clips +size +access +here +licence +emotions\n",
}
_FIGURE_MAGIC = (b"%PDF", b"\x89PNG", b"<?xml")
_ROW_KINDS = {"sertool-predictions": "predictions", "sertool-manifest": "a manifest"}


def _repeat_columns(*prefixes: str) -> str:
    """A pattern for the columns that are named after the data's classes or ratings."""
    return "".join(f"(?:,{prefix}_[^,]*)*" for prefix in prefixes)


_SCORES_HEADER = (
    "label,scenario,method,features,protocol,used_target_audio,include_seen,synthetic"
    + "".join(f",{name},{name}_deviation,{name}_low,{name}_high" for name in ("uar", "accuracy", "f1"))
    + ",baseline"
    + "".join(f",difference_{name}{bound}" for name in ("uar", "accuracy", "f1") for bound in ("", "_low", "_high"))
    + ",used_target_labels,oracle,name,shots,same_classes"
    + _repeat_columns("ccc")
    + ",sources,reduced,model_classes,seeds,clips_scored,clips_unlabelled,clips_other_class,clips_failed"
    + ",clips_no_speech,left_out,resampled,speaker_count,calibration_error"
    + ",commonest_class,commonest_uar,commonest_accuracy,published_accuracy"
    + _repeat_columns("(?:ccc|recall|gender_uar|predicted)")
    + f"(?:,by,group{_repeat_columns('(?:ccc|recall|predicted)')})?"
)
# Each must match the whole header, so a table to which the user added a column is not one of these.
_CSV_HEADERS = {
    f"path,channel,start,end,prediction{_repeat_columns('score', 'rating')}"
    ",no_speech,cut_off,error(?:,speaker,text)?": "utterances",
    f"path,channel,duration,speech,utterances{_repeat_columns('share', 'peak', 'score', 'rating')}"
    ",no_speech,cut_off,error,run(?:,speaker,modified)?": "a report",
    "id,path,start,end,channel,emotion,emotion_score,rival,rival_score,runs": "a report",
    _SCORES_HEADER: "a report",
}


def append_trailer(text: str, format: str) -> str:
    """End a report that people edit by hand with a checksum, which tells whether they have."""
    if format not in _TRAILER_SYNTAX:
        return text
    checksum = zlib.crc32(f"{text}\n".encode("utf-8", "backslashreplace"))
    return f"{text}\n{_TRAILER_SYNTAX[format].format(f'{_TRAILER_TAG}{checksum:08x}')}\n"


def sign_segments(text: str, suffix: str) -> str:
    """End an RTTM, WebVTT or TextGrid file with a checksum. An empty RTTM stays empty."""
    body = text.removesuffix("<NA>\n") if suffix == ".rttm" else text
    return text and body + _format_segments_marker(body.encode("utf-8", "backslashreplace"), suffix)


def _format_segments_marker(body: bytes, suffix: str) -> str:
    return _SEGMENTS_SYNTAX[suffix].format(f"{_SEGMENTS_TAG}{zlib.crc32(body):08x}")


def _has_valid_segments_marker(path: Path) -> bool:
    content = path.read_bytes()
    bodies = {suffix: content[: -len(_format_segments_marker(b"", suffix))] for suffix in _SEGMENTS_SYNTAX}
    return any(body + _format_segments_marker(body, suffix).encode() == content for suffix, body in bodies.items())


def is_onnx_export(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(_MAGIC["an ONNX model"], file.read(16), re.DOTALL))


def detect_kind(path: Path) -> str | None:
    """The kind of file, as an error message words it. None if sertool did not write it."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
        file.seek(max(0, path.stat().st_size - _HEAD_BYTES))
        tail = file.read()
    kind = next((kind for kind, magic in _MAGIC.items() if re.match(magic, head, re.DOTALL)), None)
    if kind == "a store" and _is_foreign_hdf5(path):
        return "someone else's HDF5 file"
    if kind in (None, "a report") and _TRAILER_TAG.encode() in tail:
        return "a report" if _has_valid_trailer(path) else "an edited report"
    if kind is None and not head.startswith((b"{", b"path,")) and _SEGMENTS_TAG.encode() in tail:
        return "segments" if _has_valid_segments_marker(path) else "edited segments"
    if head.startswith(_FIGURE_MAGIC) and b"https://matplotlib.org" in head + tail:
        return "a figure"
    return kind or (_detect_rows(path) if head.startswith(b"{") else _detect_table(path, head))


def _has_valid_trailer(path: Path) -> bool:
    text = path.read_bytes().decode("utf-8", "replace")
    body = text[: text.rfind("\n", 0, -1)]
    return any(append_trailer(body, format) == text for format in _TRAILER_SYNTAX)


def _detect_rows(path: Path) -> str | None:
    """JSON Lines in which every row has sertool's `format` tag."""
    with path.open("rb") as lines:
        try:
            family = str(json.loads(next(lines)).get("format")).partition("/")[0]
        except ValueError, RecursionError:
            return None
        tag = f'"{family}/'.encode("utf-8", "replace")
        return _ROW_KINDS[family] if family in _ROW_KINDS and all(tag in line for line in lines) else None


def _detect_table(path: Path, head: bytes) -> str | None:
    """CSV with one of sertool's headers, and no cell outside its columns."""
    if not head.startswith((b"path,", b"id,", b"label,")) or b"\r" in head:  # a spreadsheet saves with CRLF
        return None
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        try:
            columns = next(rows := csv.reader(file))
            header = ",".join(name.replace(",", "") for name in columns)
            kind = next((kind for pattern, kind in _CSV_HEADERS.items() if re.fullmatch(pattern, header)), None)
            return kind if kind and all(len(row) == len(columns) for row in rows) else None
        except csv.Error:
            return None


def _is_foreign_hdf5(path: Path) -> bool:
    """A store that is too damaged to open is not foreign, so that `featurize` can rebuild it."""
    import h5py

    try:
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            return "format" not in file.attrs or "audio_hash" not in file
    except OSError, KeyError, RuntimeError:
        return False
