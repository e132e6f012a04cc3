from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Answers, Device, Jobs, Quiet, Stores, TextOutput, paths_from_stdin, split_list
from sertool.errors import UsageError


def command(
    stores: Stores = None,
    model: Annotated[
        Path | None,
        typer.Option("--model", "-m", metavar="MODEL", help="The model, or builtin. Default: paths on stdin."),
    ] = None,
    output: TextOutput = None,
    classes: Answers = None,
    include_seen: Annotated[
        bool, typer.Option("--include-seen", help="Also score speakers and audio that the model trained on.")
    ] = False,
    embeddings: Annotated[
        bool, typer.Option("--embeddings", help="Add each clip's embedding, and a sample for the report's t-SNE.")
    ] = False,
    device: Device = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Score the stored clips that a model was not trained on.

    Writes one prediction row for each clip. Either the model or the stores may come from stdin.

    \b
    Example:
      sertool eval -m model.safetensors all.h5 | sertool report
    """
    from sertool.formats.jsonlines import write_rows
    from sertool.formats.outputs import check_output
    from sertool.steps.evaluate import evaluate

    if not (model or stores):
        raise UsageError("name the stores, or the model with -m; only one of them can come from stdin")
    # In a pipe, the stores may not exist until the model's path arrives.
    models = [model] if model else paths_from_stdin("model")
    stores = stores or paths_from_stdin("store")
    check_output(output, "predictions")
    runs = [
        evaluate(
            path, stores, classes=split_list(classes), include_seen=include_seen, embeddings=embeddings, device=device
        )
        for path in models
    ]
    write_rows([row for rows in runs for row in rows], output)
