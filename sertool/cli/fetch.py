from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Quiet, TextOutput
from sertool.errors import UsageError


def _pairs(option: str, settings: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for setting in settings or []:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not (name and equals) or (option == "--map" and "=" in value):
            raise UsageError(f"{option} {setting}: expected one NAME=VALUE; repeat {option} for more")
        if pairs.setdefault(name.lower(), value) != value:
            raise UsageError(f"{option}: {name} is given twice")
    return pairs


def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME", help="Corpora from --list, demo, or a name for your own recordings."),
    ] = None,
    sources: Annotated[
        list[Path] | None,
        typer.Option(
            "--from",
            metavar="PATH",
            help="Your directory, archive, label table (CSV, TSV, xlsx) or Label Studio export. Repeat it to merge "
            "several raters' files from `label`.",
        ),
    ] = None,
    show_list: Annotated[bool, typer.Option("--list", help="Show the known corpora.")] = False,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="FIELD=NAME",
            help="The table's column for path, emotion, speaker, gender, language, start, end, duration, channel or "
            "rater; or its columns, such as 'r*_label', for votes, counts, arousal, valence or dominance. Repeatable.",
        ),
    ] = None,
    ratings: Annotated[
        list[str] | None,
        typer.Option(
            "--rating", metavar="NAME=COLUMNS", help="Read another rating, such as stress=tension. Repeatable."
        ),
    ] = None,
    scales: Annotated[
        list[str] | None,
        typer.Option("--scale", metavar="NAME=MIN..MAX", help="A rating's scale, such as arousal=1..5. Repeatable."),
    ] = None,
    where: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="Keep only the rows that have this value: split=train. Repeatable."),
    ] = None,
    tier: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="The tiers of Praat, ELAN or Audacity files that hold the labels."),
    ] = None,
    pattern: Annotated[
        str | None, typer.Option(metavar="NAME", help="What your file names say, such as '{speaker}_{emotion}_*'.")
    ] = None,
    speakers: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="A table of the speakers' gender, language and other facts.")
    ] = None,
    majority: Annotated[
        bool, typer.Option("--majority", help="Label each clip by its raters' majority, not by the acted emotion.")
    ] = False,
    audio: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the table's audio is, if not in or below its directory.")
    ] = None,
    layout: Annotated[
        str | None, typer.Option(metavar="LEVELS", help="What your directory levels mean, such as speaker/emotion.")
    ] = None,
    relabel: Annotated[
        list[str] | None,
        typer.Option("--map", metavar="LABEL=EMOTION", help="Rename or merge a class: excited=happiness. Repeatable."),
    ] = None,
    assume_neutral: Annotated[
        bool, typer.Option("--assume-neutral", help="Mark your unlabelled clips as calm speech, for training only.")
    ] = False,
    utterances: Annotated[
        bool, typer.Option("--utterances", help="Cut long recordings into utterances, as `predict` does.")
    ] = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Leave out missing files and Git LFS pointers instead of failing.")
    ] = False,
    mirror: Annotated[
        str | None,
        typer.Option(metavar="URL", help="Download https://HOST/PATH from URL/HOST/PATH. Default: $SERTOOL_MIRROR."),
    ] = None,
    output: TextOutput = None,
    quiet: Quiet = False,
) -> None:
    """Download or import corpora, and print their manifest.

    An open corpus is downloaded once, verified and kept in the cache. --from reads a copy that you have, or your own
    recordings. `demo` is three small synthetic corpora that need no network. `-o FILE.csv` writes a table to label
    in a spreadsheet, which --from reads back.

    \b
    Examples:
      sertool fetch emodb ravdess -o open.jsonl
      sertool fetch iemocap --from IEMOCAP_full_release --map excited=happiness
      sertool fetch calls --from labels.csv --column speaker=agent
      sertool fetch studio --from wav --pattern '{speaker}_{emotion}_*'
    """
    from sertool.formats.atomic import write_text
    from sertool.formats.outputs import check_output
    from sertool.steps.fetch import fetch, list_corpora
    from sertool.steps.fetch_output import check_fetch_output, write_clips

    source = sources[0] if sources else None
    # The shell expands `--from labels*.csv` to one option followed by arguments.
    expanded_names = [name for name in names or [] if source and name.endswith(".csv") and Path(name).is_file()]
    names = [name for name in names or [] if name not in expanded_names]
    rater_tables = [*(sources or [])[1:], *map(Path, expanded_names)]
    if show_list:
        if names or source:
            raise UsageError("--list takes no corpus names and no --from")
        check_output(output, "a list of corpora")
        write_text(list_corpora(), output)
        return
    check_fetch_output(output, [path for path in (source, speakers, *rater_tables) if path])
    clips = fetch(
        names,
        source,
        rater_tables=rater_tables,
        columns=_pairs("--column", columns),
        ratings=_pairs("--rating", ratings),
        scales=_pairs("--scale", scales),
        where=_pairs("--where", where),
        tier=tier,
        pattern=pattern,
        speakers=speakers,
        majority=majority,
        audio=audio,
        layout=layout,
        relabel=_pairs("--map", relabel),
        assume_neutral=assume_neutral,
        utterances=utterances,
        skip_bad=skip_bad,
        mirror=mirror,
    )
    write_clips(clips, output)
