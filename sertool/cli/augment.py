from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Jobs, Manifests, Quiet, Seed, SkipBad, TextOutput, split_list


def command(
    out_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where the copies' audio goes.")],
    manifests: Manifests = None,
    transforms: Annotated[
        str,
        typer.Option(
            metavar="A,B",
            help="Any of stretch, shift, pitch, voice, room, ambience, noise, microphone, band, telephone and gain.",
        ),
    ] = "stretch,shift",
    copies: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="Copies of each clip.")] = 1,
    only: Annotated[bool, typer.Option("--only", help="List the copies without the originals.")] = False,
    noise_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Also mix in these recordings.")] = None,
    room_dir: Annotated[Path | None, typer.Option(metavar="DIR", help="Also apply these impulse responses.")] = None,
    seed: Seed = 0,
    skip_bad: SkipBad = False,
    output: TextOutput = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Write augmented copies of the clips in a manifest.

    Prints the manifest of originals and copies. A copy is trained on with its original's speaker, and never scored.

    \b
    Example:
      sertool fetch emodb | sertool augment --out-dir copies --copies 2 | sertool featurize -o more.h5
    """
    from sertool.process_pool import start_fork_server

    start_fork_server("sertool.steps.augment")  # first, so that its imports overlap those below

    from sertool.formats.manifest import read_manifests, write_manifest
    from sertool.formats.outputs import check_output
    from sertool.steps.augment import augment

    clips = read_manifests(manifests or [])
    check_output(output, "a manifest", manifests or [])
    made = augment(
        clips,
        out_dir,
        transforms=split_list(transforms),
        copies=copies,
        only=only,
        noise_folder=noise_dir,
        room_folder=room_dir,
        seed=seed,
        skip_bad=skip_bad,
    )
    write_manifest(made, output)
