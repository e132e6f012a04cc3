"""Labels and speakers that a corpus keeps in files beside its audio."""

import re
import unicodedata
from collections import Counter, defaultdict
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from sertool.corpora.known.file_names import EMOTALE
from sertool.corpora.known.natural_speech import add_librispeech_splits, add_speechocean_speakers, split_harper_turns
from sertool.corpora.own.columns import Columns
from sertool.corpora.own.raters import one_for_each_rater, with_answers
from sertool.corpora.own.scales import attach_scales, check_ratings
from sertool.corpora.own.speakers import with_speakers
from sertool.corpora.sheets import read_sheets
from sertool.errors import SertoolError
from sertool.formats.emotions import canonical_emotion
from sertool.formats.field_names import RATINGS
from sertool.formats.manifest import Clip
from sertool.phrases import counted, some
from sertool.progress import log

_IEMOCAP_LINE = re.compile(rb"^\[[^\]\n]*\]\s+(Ses\w+)\s+([a-z]{3})\s", re.MULTILINE)
_IEMOCAP_NO_CLASS = (None, "xxx", "oth")  # not rated, no agreement, "other"
_EMOTALE_COLUMNS = {
    "emotion": "gt_emotion",
    "votes": "a?_cat",
    "arousal": "a?_A",
    "valence": "a?_V",
    "dominance": "a?_D",
}
_EMOTALE_SCALES = dict.fromkeys(RATINGS, (1.0, 5.0))
_EMOFILM_LEGEND = "f_m_corpus_it_es_en_legend.xlsx"
_EMOFILM_SHORT_TITLES = {
    "brokeback": "brokeback mountain",
    "joe black": "meet joe black",
    "will hinting": "good will hunting",
}


def _key(clip: Clip) -> str:
    return clip.id.partition("/")[2]


def _side_file(corpus: str, folder: Path, name: str, holds: str) -> Path | None:
    found = next((path for path in (*sorted(folder.rglob(name)), folder.parent / name) if path.exists()), None)
    if found is None:
        log.warning("%s: %s, which holds %s, is not in or beside %s", corpus, name, holds, folder)
    return found


def _rate_emotale(clips: list[Clip], folder: Path) -> list[Clip]:
    if speakers := _side_file("emotale", folder, "speaker_info.csv", "gender and age"):
        clips = with_speakers("emotale", clips, speakers)
    if not (table := _side_file("emotale", folder, "annotations.csv", "the raters' answers")):
        return clips
    columns, rows = Columns(_EMOTALE_COLUMNS), defaultdict(list)
    for entry in (entry for sheet in read_sheets(table, columns.score) for entry in columns.entries("emotale", sheet)):
        votes = Counter({EMOTALE.get(code.upper(), code): count for code, count in entry.votes.items()})
        rows[Path(entry.cells["path"]).stem.upper()].append(entry._replace(votes=votes))
    if unrated := [_key(clip) for clip in clips if _key(clip) not in rows]:
        log.warning("emotale: %s has no row for %s: %s", table, counted(len(unrated), "clip"), some(unrated))
    check_ratings((entry, _EMOTALE_SCALES) for entries in rows.values() for entry in entries)
    rated = [
        with_answers(clip, one_for_each_rater(rows[_key(clip)]), rows_are_raters=False) if _key(clip) in rows else clip
        for clip in clips
    ]
    return [attach_scales(clip, _EMOTALE_SCALES) for clip in rated]


def _label_iemocap(clips: list[Clip], folder: Path) -> list[Clip]:
    codes: dict[str, str] = {}
    # Looking from each turn's session, as well as searching, follows sessions that are symbolic links.
    sessions = {Path(clip.path.partition("/sentences/")[0]) for clip in clips}
    places = {session / "dialog" / "EmoEvaluation" for session in sessions} | set(folder.rglob("EmoEvaluation"))
    for path in sorted(path for place in places for path in place.glob("Ses*.txt")):
        for turn, code in _IEMOCAP_LINE.findall(path.read_bytes()):
            if codes.setdefault(turn.decode(), code.decode()) != code.decode():
                raise SertoolError(f"{path}: labels {turn.decode()} differently from another evaluation file")
    if not codes:
        raise SertoolError(f"{folder}: no iemocap labels; they are in Session*/dialog/EmoEvaluation/*.txt")
    turns = {_key(clip) for clip in clips}
    if missing := sorted(codes.keys() - turns):
        log.warning("iemocap: no audio for %s: %s", counted(len(missing), "labelled turn"), some(missing))
    if orphans := sorted(turns - codes.keys()):
        log.warning("iemocap: no label for %s: %s", counted(len(orphans), "turn"), some(orphans))
    labels = [codes.get(_key(clip)) for clip in clips]
    return [
        replace(clip, label=label, emotion=None if label in _IEMOCAP_NO_CLASS else canonical_emotion(label or ""))
        for clip, label in zip(clips, labels, strict=True)
    ]


def _name_emofilm_speakers(clips: list[Clip], folder: Path) -> list[Clip]:
    if not (legend := _side_file("emofilm", folder, _EMOFILM_LEGEND, "the speakers")):
        return clips
    rows = {
        cells["file"].lower().removesuffix(".wav"): cells
        for sheet in read_sheets(legend, lambda header: "file" in map(str.lower, header))
        for _, row in sheet.rows
        for cells in [dict(zip(map(str.lower, sheet.header), row, strict=True))]
    }
    speakers = _one_spelling_each([cells.get("speaker", "") for cells in rows.values()], 0.9)
    titles = {key: cells.get("film", "").lower() for key, cells in rows.items()}
    titles = {key: _EMOFILM_SHORT_TITLES.get(title, title) for key, title in titles.items()}
    films = _one_spelling_each(list(titles.values()), 0.8)
    named = []
    for clip in clips:
        cells = rows.get(_key(clip), {})
        extra = {"film": film} if (film := films.get(titles.get(_key(clip), ""))) else {}
        named.append(replace(clip, speaker=speakers.get(cells.get("speaker", "")), extra=extra))
    return named


def _one_spelling_each(names: list[str], likeness: float) -> dict[str, str]:
    """The legend misspells actors and films, which would then sit on both sides of a split. The commonest wins."""
    spellings: dict[str, str] = {}
    for name, _ in Counter(names).most_common():
        letters = re.sub(r"[^a-z0-9 ]", "", unicodedata.normalize("NFKD", name.lower())).strip()
        if letters:
            spellings[name] = next(iter(get_close_matches(letters, set(spellings.values()), 1, likeness)), letters)
    return spellings


SIDE_FILE_READERS = {
    "iemocap": _label_iemocap,
    "emofilm": _name_emofilm_speakers,
    "emotale": _rate_emotale,
    "harper": split_harper_turns,
    "librispeech": add_librispeech_splits,
    "speechocean": add_speechocean_speakers,
}
