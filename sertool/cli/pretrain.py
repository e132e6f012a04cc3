from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Assignments,
    Device,
    Init,
    Jobs,
    Preset,
    Quiet,
    Seed,
    Stores,
    paths_from_stdin,
    print_path,
)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="BACKBONE", help="The safetensors file to write.")],
    stores: Stores = None,
    target: Annotated[str | None, typer.Option(metavar="CORPUS", help="A corpus to hold out.")] = None,
    backbone: Annotated[
        str, typer.Option(metavar="NAME", help="resnet18, resnet50, or tdnn for diarization.")
    ] = "resnet18",
    init: Init = None,
    preset: Preset = None,
    assignments: Assignments = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Pretrain a ResNet on speaker identification, for `train --init`.

    Streams from logmel stores, and takes erm's settings. Prints the backbone's path.
    A model that starts from it counts these speakers as seen.
    --backbone tdnn trains the speaker encoder that diarization uses.

    \b
    Example:
      sertool pretrain voxceleb.h5 --preset thesis -o speakers.safetensors
    """
    from sertool.methods.settings import parse_assignments
    from sertool.steps.train import pretrain
    from sertool.training.writing import writes_output

    settings = parse_assignments(assignments or [])
    pretrain(
        stores or paths_from_stdin("store"),
        output,
        target=target,
        backbone=backbone,
        init=init,
        preset=preset,
        settings=settings,
        seed=seed,
        device=device,
    )
    if writes_output():
        print_path(output)
