from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Answers,
    ClassPrior,
    Device,
    Encoders,
    Jobs,
    ModelOption,
    Precision,
    Quiet,
    ShardOption,
    split_list,
)


def command(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="AUDIO", help="Audio or video files, directories or .jsonl manifests. Default: rows on stdin."
        ),
    ] = None,
    model: ModelOption = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Write JSON Lines or, by the suffix, .csv, .rttm, .vtt or .TextGrid."
        ),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Keep the rows that the output has, and add those of new or changed files.")
    ] = False,
    stream: Annotated[
        bool, typer.Option("--stream", help="Read audio from stdin as it arrives, and print each utterance as it ends.")
    ] = False,
    classes: Answers = None,
    class_prior: ClassPrior = None,
    no_context: Annotated[
        bool, typer.Option("--no-context", help="Score each utterance alone, as a single clip is scored.")
    ] = False,
    num_speakers: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, metavar="N", help="Speakers in each recording; 1 turns diarization off. Default: estimated."
        ),
    ] = None,
    segments: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="Take times, speakers and text from RTTM, WebVTT, SRT or WhisperX JSON: a file, or a directory.",
        ),
    ] = None,
    window: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Give one row for each window of this length.")
    ] = None,
    hop: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="From one window's start to the next. Default: the window.")
    ] = None,
    encoder: Encoders = None,
    shard: ShardOption = None,
    device: Device = "auto",
    precision: Precision = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Detect speech (VAD), diarize it, and predict each utterance's emotion.

    Prints a table on a terminal, and otherwise one JSON row for each file, with its utterances as `segments`. Silence,
    noise and music get no emotion. A broken file gets a row with `error`, the rest carry on, and the exit status is 1.

    \b
    Examples:
      sertool predict call.m4a
      sertool predict inbox -o calls.jsonl --update
      sertool predict meeting.m4a --segments meeting.vtt -o emotions.csv
      arecord -f S16_LE -r 16000 | sertool predict --stream
    """
    from sertool.models.class_prior import parse_class_prior
    from sertool.steps.predict import PredictJob

    options = split_list(classes), window, hop, shard, split_list(encoder), device, precision
    job = PredictJob(model, *options, parse_class_prior(class_prior), not no_context, num_speakers, segments)
    job.write(inputs or [], output, update, stream)
