"""A table that assigns speakers to test folds."""

from pathlib import Path

from sertool.corpora.catalogue import plain_name
from sertool.corpora.sheets import read_sheets
from sertool.errors import SertoolError
from sertool.formats.store import Store
from sertool.progress import log

_COLUMNS = {"speaker": "speaker", "speakerid": "speaker", "actor": "speaker", "fold": "fold", "corpus": "corpus"}


def read_folds(path: Path, store: Store) -> dict[str, list[list[str]]]:
    """For each corpus, the speakers of each fold. The columns are speaker, fold and, if needed, corpus."""

    def score(cells: list[str]) -> int:
        found = {_COLUMNS.get(plain_name(cell)) for cell in cells}
        return len(found) if {"speaker", "fold"} <= found else 0

    voices = {(clip.corpus, clip.speaker) for clip in store.clips if clip.speaker}
    folds: dict[tuple[str, str], str] = {}
    for sheet in read_sheets(path, score):
        for line, cells in sheet.rows:
            row = {_COLUMNS.get(plain_name(name)): cell for name, cell in zip(sheet.header, cells, strict=True)}
            where, fold = f"{sheet.name}:{line}", _loosely(row["fold"])
            voice = _find_voice(voices, row.get("corpus", ""), row["speaker"], where)
            if not fold.isdecimal():
                raise SertoolError(f"{where}: the fold must be a whole number, not {row['fold']!r}")
            if folds.setdefault(voice, fold) != fold:
                raise SertoolError(f"{where}: speaker {row['speaker']!r} must be in exactly one fold")
    if not folds:
        raise SertoolError(f"{path}: no rows under a header with the columns speaker and fold")
    grouped: dict[str, dict[str, list[str]]] = {}
    for (corpus, speaker), fold in sorted(folds.items(), key=lambda item: (len(item[1]), item[1])):
        grouped.setdefault(corpus, {}).setdefault(fold, []).append(speaker)
    if unlisted := sorted(f"{corpus}/{speaker}" for corpus, speaker in voices - folds.keys() if corpus in grouped):
        log.warning("%s: in no fold, so always trained on and never scored: %s", path, ", ".join(unlisted))
    return {corpus: list(groups.values()) for corpus, groups in grouped.items()}


def _loosely(name: str) -> str:
    """A spreadsheet turns 01 into 1 or 1.0."""
    whole = name.removesuffix(".0")
    return str(int(whole)) if whole.isdecimal() else name.casefold()


def _find_voice(voices: set[tuple[str, str]], corpus: str, speaker: str, where: str) -> tuple[str, str]:
    among = sorted(voice for voice in voices if not corpus or plain_name(voice[0]) == plain_name(corpus))
    loose = [voice for voice in among if _loosely(voice[1]) == _loosely(speaker)]
    in_one_corpus = len({name for name, _ in loose}) == 1
    matches = [voice for voice in loose if voice[1] == speaker and in_one_corpus] or loose
    if not matches:
        raise SertoolError(f"{where}: the stores have no speaker {speaker!r}" + (f" in {corpus!r}" if corpus else ""))
    if len(matches) > 1:
        rivals = " or ".join("/".join(voice) for voice in matches)
        raise SertoolError(f"{where}: speaker {speaker!r} could be {rivals}; give its corpus and its exact name")
    return matches[0]
