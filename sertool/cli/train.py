from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Assignments,
    Backbone,
    ClassPrior,
    Context,
    Device,
    Init,
    Jobs,
    Name,
    Normalize,
    Preset,
    Quiet,
    Seed,
    Stores,
    paths_from_stdin,
    print_path,
    split_list,
)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The safetensors file to write.")],
    stores: Stores = None,
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="erm, mldg, selfreg, rsc, selftrain, utcl...; `sertool info methods` lists all."
        ),
    ] = "erm",
    target: Annotated[
        str | None, typer.Option(metavar="CORPUS", help="The corpus left out. Nothing reads its labels.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(
            metavar="A,B,C",
            help="Emotions to tell apart. Default: each of the seven usual ones that any source has, "
            "and any other that all of them have.",
        ),
    ] = None,
    backbone: Backbone = None,
    init: Init = None,
    normalize: Normalize = None,
    preset: Preset = None,
    assignments: Assignments = None,
    context: Context = False,
    class_prior: ClassPrior = None,
    name: Name = None,
    seed: Seed = 0,
    device: Device = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Train a model on every corpus but the target.

    Prints the model's path. A killed run resumes from its last checkpoint when it is run again.

    \b
    Examples:
      sertool train all.h5 --target ravdess -o model.safetensors
      sertool train all.h5 --method rsc --set batch_share=0.5 -o rsc.safetensors
    """
    from sertool.methods.catalogue import find_method
    from sertool.methods.settings import override, parse_assignments
    from sertool.models.class_prior import parse_class_prior
    from sertool.steps.train import train
    from sertool.training.writing import writes_output

    settings = parse_assignments(assignments or [])
    override(find_method(method).settings(), settings)  # a typo should not wait for the stages before this one
    train(
        stores or paths_from_stdin("store"),
        output,
        method,
        target=target,
        classes=split_list(classes),
        backbone=backbone,
        init=init,
        normalize=normalize,
        preset=preset,
        settings=settings,
        context=context,
        class_prior=parse_class_prior(class_prior),
        name=name,
        seed=seed,
        device=device,
    )
    if writes_output():
        print_path(output)
