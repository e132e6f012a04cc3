"""A user's folder of recordings to manifest rows, labelled by the folders that they are in."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from sertool.audio.files import find_audio_files
from sertool.corpora.catalogue import CORPORA
from sertool.corpora.own.augmented_copies import without_augmented
from sertool.corpora.own.clips import own_clip, with_ids
from sertool.corpora.source_path import TABLE_SUFFIXES, archive_hint, files_ending
from sertool.errors import SertoolError, unknown_name
from sertool.formats.emotions import EMOTIONS, canonical_emotion
from sertool.formats.manifest import Clip
from sertool.phrases import some
from sertool.progress import log

_LEVELS = ("emotion", "speaker", "gender", "language", "any")
Folders = tuple[str, ...]


def import_folder(
    name: str, root: Path, layout: str | None, mapped: Collection[str], *, expect_labels: bool
) -> list[Clip]:
    """`mapped` holds the labels that the user has declared to be emotions."""
    paths = without_augmented(name, find_audio_files(root))
    if not paths:
        raise SertoolError(f"{root}: no audio files{archive_hint(root)}")
    places = {path: path.relative_to(root).parts[:-1] for path in paths}
    distinct = sorted(set(places.values()))
    fields = _follow_layout(root, distinct, layout) if layout else _find_emotions(root, distinct, {*EMOTIONS, *mapped})
    if expect_labels and not layout and not any(fields.values()):
        log.warning(
            "%s: no folder is named after an emotion, so the clips have no labels; %s", name, _advice(root, paths)
        )
    return with_ids([own_clip(name, path, fields[folders]) for path, folders in places.items()], root)


def _follow_layout(root: Path, places: list[Folders], layout: str) -> dict[Folders, dict[str, str]]:
    levels = layout.lower().strip("/").split("/")
    for level in levels:
        if level not in _LEVELS:
            raise unknown_name("--layout level", level, _LEVELS)
    for folders in places:
        if set(levels[len(folders) :]) - {"any"}:
            raise SertoolError(f"{root.joinpath(*folders)}: holds audio, but --layout {layout} expects it deeper")
    return {folders: dict(zip(levels, folders, strict=False)) for folders in places}


def _find_emotions(root: Path, places: list[Folders], emotions: set[str]) -> dict[Folders, dict[str, str]]:
    """A folder is a class if it is named after an emotion, or if most of the folders beside it are."""
    children: dict[Folders, set[str]] = defaultdict(set)
    for folders in places:
        for depth, folder in enumerate(folders):
            children[folders[:depth]].add(folder)
    known = {
        parent: {name for name in names if canonical_emotion(name) in emotions} for parent, names in children.items()
    }
    fields = {}
    for folders in places:
        beside = [depth for depth in range(len(folders)) if known[folders[:depth]]]
        named = [depth for depth in beside if folders[depth] in known[folders[:depth]]]
        if len({canonical_emotion(folders[depth]) for depth in named}) > 1:
            raise SertoolError(f"{root.joinpath(*folders)}: is inside two emotions' folders; choose with --layout")
        if beside and not named:
            parent = folders[: beside[-1]]
            if 2 * len(known[parent]) <= len(children[parent]):
                raise SertoolError(
                    f"{root.joinpath(*parent)}: only some of its folders are emotions ({some(sorted(known[parent]))}); "
                    "say what they all are with --layout, such as emotion, speaker or any"
                )
        fields[folders] = {"emotion": folders[(named or beside)[-1]]} if beside else {}
    return fields


def _advice(root: Path, paths: list[Path]) -> str:
    sample = paths[:: len(paths) // 20 + 1]
    for corpus in CORPORA.values():
        if 2 * sum(corpus.grammar(path) is not None for path in sample) > len(sample):
            return f"they are named like {corpus.name}, whose labels `sertool fetch {corpus.name} --from` reads"
    if tables := [table for table in files_ending(root, TABLE_SUFFIXES) if table.suffix.lower() != ".txt"]:
        return f"to take them from a table: --from {tables[0]}"
    return "--layout says what the folders mean, and --pattern what the file names do"
