from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Jobs, Quiet, TextOutput


def command(
    predictions: Annotated[
        list[Path] | None,
        typer.Argument(metavar="PREDICTIONS", help="Rows from eval, predict or sweep. Default: stdin."),
    ] = None,
    format: Annotated[
        str | None,
        typer.Option(
            "--format",
            "-f",
            metavar="FORMAT",
            help="table, json, csv, markdown, latex or html. Default: by the suffix of -o, or else table.",
        ),
    ] = None,
    output: TextOutput = None,
    metric: Annotated[
        str, typer.Option(metavar="NAME", help="What methods are compared by: uar, accuracy or f1.")
    ] = "uar",
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="EMOTION", help="List unlabelled recordings with the most of this emotion or rating first."
        ),
    ] = None,
    by: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="Also score each value of this field, such as language. May be repeated."),
    ] = None,
    suspects: Annotated[
        int | None, typer.Option(metavar="N", help="List the N clips whose labels held-out predictions doubt most.")
    ] = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Only recordings from this date on, such as 2026-03-01, or of this age: 7d."),
    ] = None,
    table: Annotated[
        str | None, typer.Option(metavar="NAME", help="Print only the table with this title, or the start of it.")
    ] = None,
    embed_audio: Annotated[
        bool, typer.Option("--embed-audio", help="Put the moments that an HTML page lists into it, as MP3 clips.")
    ] = False,
    details: Annotated[
        bool, typer.Option("--details", help="Show the confusion matrix and speakers of every result, however many.")
    ] = False,
    figures: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also save the figures in this directory.")
    ] = None,
    figure_format: Annotated[str, typer.Option(metavar="FORMAT", help="pdf, svg or png.")] = "pdf",
    fail_under: Annotated[
        float | None,
        typer.Option(metavar="N", help="Write the report, then exit 1 if any method's UAR on any target is under N %."),
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Turn predictions into scores, tables and figures.

    The headline is unweighted average recall (UAR) in percent, with a 95% interval that resamples speakers. Several
    runs give a table of methods against targets, in which those that used target audio stand apart. Unlabelled
    recordings get a line for each speaker, and in HTML a timeline that plays the audio.

    \b
    Examples:
      sertool eval -m model.safetensors all.h5 | sertool report
      sertool report calls.jsonl --sort anger -o calls.html
      sertool report calls.jsonl --since 7d --embed-audio -o week.html
      sertool report runs.jsonl --table uar-leaving -o uar.tex
      sertool report runs.jsonl -o report.html --figures figures
      sertool sweep mine.h5 --protocol speaker | sertool report --by language --suspects 20
      sertool report today.jsonl --format json --fail-under 55 | jq .uar
    """
    from sertool.steps.report import report

    report(
        predictions or (),
        output,
        format=format,
        metric=metric,
        sort=sort,
        by=by or (),
        suspects=suspects,
        since=since,
        table=table,
        embed_audio=embed_audio,
        details=details,
        figures=figures,
        figure_format=figure_format,
        fail_under=fail_under,
    )
