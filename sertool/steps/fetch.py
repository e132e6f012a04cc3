"""`fetch`: corpora by name, or the user's own recordings, to manifest rows."""

import os
import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from sertool.corpora.cached_folders import cached_folder
from sertool.corpora.catalogue import ASK_FOR_TABLE, CORPORA, DEMO_NAMES, Corpus, catalogue_name
from sertool.corpora.known.clips import import_known
from sertool.corpora.known.demo import import_demo
from sertool.corpora.known.listing import list_corpora as list_corpora
from sertool.corpora.missing_audio import without_pointers
from sertool.corpora.own.columns import Columns
from sertool.corpora.own.folders import import_folder
from sertool.corpora.own.label_sources import append_tables, read_labels
from sertool.corpora.own.name_pattern import NamePattern
from sertool.corpora.own.page_table import is_page_file
from sertool.corpora.own.raters import mark_assumed_neutral, with_majority
from sertool.corpora.own.speakers import with_speakers
from sertool.corpora.own.table import import_table
from sertool.corpora.relabel import Relabelling
from sertool.corpora.source_path import find_source
from sertool.corpora.summary import summarise
from sertool.errors import SertoolError, UsageError, unknown_name
from sertool.formats.atomic import PathLike
from sertool.formats.manifest import Clip, one_spelling_per_speaker
from sertool.formats.rating_scales import Scale, parse_scales
from sertool.inference.utterances import cut_into_utterances
from sertool.phrases import some


def fetch(
    names: Sequence[str],
    source: PathLike | None = None,
    *,
    rater_tables: Sequence[PathLike] = (),
    columns: Mapping[str, str] | None = None,
    ratings: Mapping[str, str] | None = None,
    scales: Mapping[str, str | Scale] | None = None,
    where: Mapping[str, str] | None = None,
    tier: str | None = None,
    pattern: str | None = None,
    speakers: PathLike | None = None,
    majority: bool = False,
    audio: PathLike | None = None,
    layout: str | None = None,
    relabel: Mapping[str, str] | None = None,
    assume_neutral: bool = False,
    utterances: bool = False,
    skip_bad: bool = False,
    mirror: str | None = None,
) -> list[Clip]:
    """The clips of each corpus in turn, sorted by id. The arguments are those of `sertool fetch`.

    `source` is --from, `columns` is --column, `ratings` is --rating, `scales` is --scale and `relabel` is --map.
    `rater_tables` are the further values of --from. `mirror` defaults to $SERTOOL_MIRROR.
    """
    rater_paths = list(map(Path, rater_tables))
    for path in [Path(source or ""), *rater_paths] if rater_paths else []:
        if not is_page_file(path):
            raise UsageError(
                f"--from is given twice, but {path} is not a file saved by a `label` page; "
                "join a speaker table with --speakers, or fetch each source in turn"
            )
    wanted = _corpus_names([names] if isinstance(names, str) else names, has_source=source is not None)
    real = [name for name in wanted if name not in DEMO_NAMES]
    places = {} if source is None else {name: find_source(name, Path(source), shared=len(real) > 1) for name in real}
    audio_folder = None if audio is None else Path(os.path.abspath(audio))  # noqa: PTH100 - keeps symbolic links
    relabelling, name_pattern = Relabelling(relabel or {}), NamePattern(pattern) if pattern else None
    table_columns = Columns(columns or {}, ratings or {}, where or {})
    try:
        rating_scales = parse_scales(dict(scales or {})) or {}
    except ValueError as error:
        raise UsageError(f"--scale: {error}") from None
    own = {name: place for name, place in places.items() if not (name in CORPORA and place.is_dir())}
    tables = {
        name: labels
        for name, place in own.items()
        if not (layout and place.is_dir())
        and (labels := read_labels(name, place, table_columns, tier, relabelling.targets, audio_folder))
    }
    for misplaced, rule in (
        (
            (columns or ratings or scales or audio) and not tables,
            "--column, --rating, --scale and --audio go with a label table: --from labels.csv",
        ),
        (
            tier and not any(own[name].is_dir() for name in tables),
            "--tier goes with a folder of label files, and not with --layout",
        ),
        (layout and own.keys() == tables.keys(), "--layout goes with a folder of your own recordings: --from DIR"),
        (pattern and not own, "--pattern goes with your own recordings, under a name that is not in --list"),
        (assume_neutral and not own, "--assume-neutral goes with your own recordings: NAME --from PATH"),
    ):
        if misplaced:
            raise UsageError(rule)
    if audio_folder and not audio_folder.is_dir():
        raise SertoolError(f"{audio_folder}: no such folder")
    if name_pattern and "emotion" in name_pattern.fields:
        layout = layout or "any"
    clips = []
    for name in wanted:
        place = places.get(name)
        if name in DEMO_NAMES:
            found = import_demo(name)
        elif place is None:
            folder = cached_folder(name, partial(_download, CORPORA[name], mirror or os.environ.get("SERTOOL_MIRROR")))
            found = import_known(CORPORA[name], folder, downloaded=True)
        elif name in tables:
            labels = append_tables(tables[name], rater_paths, table_columns)
            found = import_table(name, labels, audio_folder, table_columns, rating_scales, skip_bad)
        elif name in own:
            found = import_folder(name, place, layout, relabelling.targets, expect_labels=not assume_neutral)
        else:
            found = import_known(CORPORA[name], place)
        if name not in own:
            found = table_columns.filter_clips(found)
        found = without_pointers(found, place or name, skip_bad)
        if name_pattern and name in own:
            found = name_pattern.apply(name, found, skip_bad)
        found = one_spelling_per_speaker(found)
        if speakers:
            found = with_speakers(name, found, Path(speakers))
        found = with_majority(name, relabelling.apply(found), as_emotion=majority)
        if assume_neutral and name in own:
            found = [mark_assumed_neutral(clip) for clip in found]
        found = sorted(found, key=lambda clip: clip.id)
        found = cut_into_utterances(found, skip_bad) if utterances else found
        summarise(name, found)
        clips += found
    relabelling.check_used()
    rating_names = sorted({name for clip in clips for name in clip.ratings or ()})
    for name in rating_scales.keys() - rating_names:
        raise UsageError(f"--scale {name}: no clip has this rating; ratings found: {some(rating_names) or 'none'}")
    if not tables and (unused := sorted((where or {}).keys() - table_columns.applied_filters)):
        raise UsageError(f"--where {unused[0]}: needs a label table, or a corpus from --list that has this field")
    return clips


def _download(corpus: Corpus, mirror: str | None, draft: Path) -> None:
    from sertool.corpora.known.download import download  # requests takes longer to import than a corpus does

    download(corpus, mirror, draft)


def _corpus_names(names: Sequence[str], *, has_source: bool) -> list[str]:
    """Every name is checked before the first download starts."""
    wanted: list[str] = []
    for name in map(catalogue_name, names):
        if not re.fullmatch(r"\w[\w.-]*", name) or (not has_source and "." in name):
            raise UsageError(f"{name!r} cannot name a corpus; for your own data: sertool fetch NAME --from PATH")
        if not has_source:
            _check_obtainable(name)
        wanted += DEMO_NAMES if name == "demo" else [name]
    if not wanted:
        raise UsageError("name a corpus; `sertool fetch --list` shows them")
    if has_source and set(wanted) <= set(DEMO_NAMES):
        raise UsageError("the demo corpora are generated; give your own data another name")
    return list(dict.fromkeys(wanted))


def _check_obtainable(name: str) -> None:
    if name in ASK_FOR_TABLE:
        raise UsageError(f"{name}: not open; {ASK_FOR_TABLE[name]}, then: sertool fetch {name} --from labels.csv")
    if name in CORPORA and (address := CORPORA[name].ask_at):
        raise UsageError(
            f"{name}: sertool cannot download it; get it at {address} then: sertool fetch {name} --from PATH"
        )
    if name not in (*CORPORA, "demo", *DEMO_NAMES):
        raise UsageError(f"{unknown_name('corpus', name, [*CORPORA, 'demo'])}; or give --from for your own")
