from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Assignments,
    Backbone,
    Context,
    Device,
    Init,
    Jobs,
    Name,
    Normalize,
    Preset,
    Quiet,
    ShardOption,
    Stores,
    TextOutput,
    paths_from_stdin,
    split_list,
    whole_numbers,
)
from sertool.errors import UsageError


def command(
    stores: Stores = None,
    protocol: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="corpus (leave one out), pairs (each source to each target), speaker (folds within a corpus), "
            "shots (adapt to a few of the target's labels), thesis (its six scenarios) or utcl (the slides' split).",
        ),
    ] = "corpus",
    method: Annotated[str, typer.Option(metavar="A,B", help="The methods to compare.")] = "erm",
    seeds: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Run seeds 0 to N-1.")] = 1,
    target: Annotated[str | None, typer.Option(metavar="A,B", help="Only these targets or scenarios.")] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Emotions to tell apart. Default: those that all the corpora share."),
    ] = None,
    cut_target: Annotated[
        bool | None,
        typer.Option(
            "--cut-target/--whole-target",
            help="Drop the target's clips of other classes first, as the papers do. Default: for thesis and utcl.",
            show_default=False,
        ),
    ] = None,
    folds: Annotated[
        str | None,
        typer.Option(
            metavar="N|FILE",
            help="Speaker folds: how many (default 5), loso to leave one speaker out, or a speaker,fold table.",
        ),
    ] = None,
    backbone: Backbone = None,
    init: Init = None,
    normalize: Normalize = None,
    preset: Preset = None,
    context: Context = False,
    assignments: Assignments = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="Values to choose among, on held-out source corpora. Repeatable."),
    ] = None,
    oracle: Annotated[
        bool, typer.Option("--oracle", help="Choose among the grid by the target's own score, and mark the runs so.")
    ] = False,
    shots: Annotated[
        str | None,
        typer.Option(metavar="N,...", help="Labelled clips a class, for --protocol shots. Default: 5,10,20."),
    ] = None,
    name: Name = None,
    work_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where finished runs are kept. Default: sertool's cache.")
    ] = None,
    shard: ShardOption = None,
    output: TextOutput = None,
    device: Device = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Train and score many methods, targets and seeds.

    Writes the predictions of every run once all have finished. Finished runs are kept, so an interrupted sweep
    resumes. A setting goes to each method that has it or, written METHOD.NAME, to that one.

    \b
    Example:
      sertool sweep all.h5 --method erm,mldg,selfreg,rsc --seeds 5 | sertool report -o report.html
    """
    from sertool.formats.jsonlines import write_rows
    from sertool.formats.outputs import check_output
    from sertool.methods.settings import parse_assignments
    from sertool.steps.sweep import sweep

    axes = {setting: split_list(values) for setting, values in parse_assignments(grid or []).items()}
    if not (split_list(method) and all(axes.values())):
        raise UsageError("--method and each --grid need at least one value")
    stores = stores or paths_from_stdin("store")
    check_output(output, "predictions")
    rows = sweep(
        stores,
        protocol,
        split_list(method),
        seeds,
        only=split_list(target),
        classes=split_list(classes),
        cut_target=cut_target,
        folds=folds,
        backbone=backbone,
        init=init,
        normalize=normalize,
        preset=preset,
        context=context,
        settings=parse_assignments(assignments or []),
        grid=axes,
        oracle=oracle,
        shots=whole_numbers("--shots", shots),
        name=name,
        work_folder=work_dir,
        shard=shard,
        device=device,
    )
    write_rows(rows, output)
