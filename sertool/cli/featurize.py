from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import (
    Device,
    Jobs,
    Manifests,
    Precision,
    Quiet,
    ShardOption,
    SkipBad,
    print_path,
    split_list,
    whole_numbers,
)


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="STORE", help="The HDF5 file to write.")],
    manifests: Manifests = None,
    features: Annotated[
        str, typer.Option(metavar="KIND", help="whisper, audio, logmel, stats, is10, egemaps, hf:MODEL or import:FILE.")
    ] = "whisper",
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="accurate: Whisper base and small joined, four times as slow.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME,...",
            help="Whisper encoders to concatenate: tiny to large-v3, a hub name or a directory. "
            "Or builtin, or a model file, for its own encoder. Default: base.",
        ),
    ] = None,
    layer: Annotated[
        str | None,
        typer.Option(metavar="N,...", help="Encoder layers to concatenate, from 1. Default: the middle ones."),
    ] = None,
    skip_bad: SkipBad = False,
    shard: ShardOption = None,
    device: Device = "auto",
    precision: Precision = "auto",
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Turn the clips of a manifest into a feature store.

    Prints the store's path. A rerun computes only the audio that the store does not hold already.
    is10 and egemaps use openSMILE, whose licence allows research only.

    \b
    Example:
      sertool fetch emodb ravdess | sertool featurize -o all.h5
    """
    from sertool.formats.manifest import read_manifests
    from sertool.formats.outputs import check_output
    from sertool.steps.featurize import featurize

    layers = whole_numbers("--layer", layer)
    check_output(output, "a store", manifests or [])
    featurize(
        read_manifests(manifests or []),
        output,
        features,
        models=split_list(model),
        layers=layers,
        preset=preset,
        skip_bad=skip_bad,
        shard=shard,
        device=device,
        precision=precision,
    )
    print_path(output)
