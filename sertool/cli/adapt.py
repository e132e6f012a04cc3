from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Device,
    Jobs,
    ModelOption,
    Name,
    Precision,
    Quiet,
    SkipBad,
    paths_from_stdin,
    print_path,
    stdin_holds_rows,
)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The safetensors file to write.")],
    clips: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="AUDIO", help="Audio, directories, manifests or stores. Default: rows or a store on stdin."
        ),
    ] = None,
    model: ModelOption = None,
    no_labels: Annotated[bool, typer.Option("--no-labels", help="Ignore the clips' labels.")] = False,
    name: Name = None,
    skip_bad: SkipBad = False,
    device: Device = "auto",
    precision: Precision = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Adapt a model to your own clips, few-shot or unsupervised.

    With labels it learns from as few as five clips of each emotion, takes new ones such as "stressed", and gives a
    cross-validated score before and after. Without labels, domain adaptation removes the offset of your microphone
    and voices. Prints the new model's path.

    \b
    Examples:
      sertool fetch mine --from labels.csv | sertool adapt -o mine.safetensors
      sertool adapt -m model.safetensors clips/ -o adapted.safetensors
    """
    from sertool.steps.adapt import adapt

    clips = clips or ([Path("-")] if stdin_holds_rows() else paths_from_stdin("manifest or store"))
    options = {"device": device, "precision": precision}
    print_path(adapt(model, clips, output, labels=not no_labels, name=name, skip_bad=skip_bad, **options))
