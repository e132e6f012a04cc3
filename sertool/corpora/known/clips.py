"""A folder that holds a catalogued corpus, in any layout, to manifest rows."""

import filecmp
import re
from collections import defaultdict
from pathlib import Path

from sertool.audio.files import LOSSY_SUFFIXES, find_audio_files
from sertool.corpora.catalogue import Corpus
from sertool.corpora.known.file_names import Take
from sertool.corpora.known.side_files import SIDE_FILE_READERS
from sertool.corpora.missing_audio import is_lfs_pointer
from sertool.corpora.source_path import archive_hint
from sertool.errors import SertoolError
from sertool.formats.manifest import Clip
from sertool.phrases import counted, some
from sertool.progress import log


def import_known(corpus: Corpus, folder: Path, *, downloaded: bool = False) -> list[Clip]:
    copies: dict[Take, list[Path]] = defaultdict(list)
    unparsed = []
    for path in find_audio_files(folder):
        if take := corpus.grammar(path):
            copies[take].append(path)
        elif not (corpus.not_clips and re.search(corpus.not_clips, path.as_posix())):
            unparsed.append(path.relative_to(folder))
    if not copies:
        found = f"found {some(unparsed, 2)}" if unparsed else f"found no audio files{archive_hint(folder)}"
        raise SertoolError(f"{folder}: no {corpus.name} clips, which have names like {corpus.example}; {found}")
    _report(corpus, copies, unparsed, corpus.clips - corpus.unlisted if downloaded else corpus.clips)
    clips = [
        Clip(
            id=f"{corpus.name}/{take.key}",
            path=str(_best_copy(corpus, paths)),
            corpus=corpus.name,
            speaker=take.speaker,
            emotion=take.emotion,
            label=take.label,
            language=take.language or corpus.language,
            gender=take.gender,
            assumed_neutral=corpus.assumed_neutral,
        )
        for take, paths in copies.items()
        if take.key not in corpus.broken
    ]
    if not clips:
        raise SertoolError(f"{folder}: its only {corpus.name} clips are known to be broken")
    return SIDE_FILE_READERS[corpus.name](clips, folder) if corpus.name in SIDE_FILE_READERS else clips


def _best_copy(corpus: Corpus, paths: list[Path]) -> Path:
    """Prefer real audio, lossless, in the official folder and format. Files that tie must be the same file."""
    if len(paths) == 1:
        return paths[0]

    def rank(path: Path) -> tuple[object, ...]:
        suffix = path.suffix.lower()
        return (
            is_lfs_pointer(path),
            suffix in LOSSY_SUFFIXES,
            path.parent.name != corpus.folder,
            suffix != ".wav",
            suffix,
        )

    best, *others = sorted(paths, key=lambda path: (rank(path), len(path.parts)))
    for other in others:
        if rank(other) == rank(best) and not filecmp.cmp(best, other, shallow=False):
            raise SertoolError(
                f"{best} and {other} name one {corpus.name} clip but differ; give --from the folder of one copy"
            )
    return best


def _report(corpus: Corpus, copies: dict[Take, list[Path]], unparsed: list[Path], expected: int) -> None:
    name = corpus.name
    if len(copies) < expected:
        log.warning("%s: a partial copy, with %d of its %d clips", name, len(copies), corpus.clips)
    elif len(copies) > corpus.clips:
        log.warning("%s: %d clips, where the standard edition has %d", name, len(copies), corpus.clips)
    if unparsed:
        log.warning(
            "%s: passed over %s not named like its clips: %s", name, counted(len(unparsed), "file"), some(unparsed)
        )
    if repeated := sum(len(paths) > 1 for paths in copies.values()):
        log.info("%s: took one copy of %s found more than once", name, counted(repeated, "clip"))
    broken = defaultdict(list)
    for key in sorted(corpus.broken.keys() & {take.key for take in copies}):
        broken[corpus.broken[key]].append(key)
    for cause, keys in broken.items():
        log.info("%s: left out as known to be broken (%s): %s", name, cause, ", ".join(keys))
