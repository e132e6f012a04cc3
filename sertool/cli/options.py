"""The arguments and options that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from sertool.errors import SertoolError, UsageError


def _set_verbosity(quiet: bool) -> bool:
    import logging
    import threading

    from tqdm import tqdm

    # tqdm's own lock starts a helper process, which complains on stderr when the command exits without tidying up.
    tqdm.set_lock(threading.RLock())
    logging.basicConfig(format="sertool: %(message)s", level=logging.ERROR)
    logging.captureWarnings(True)
    logging.getLogger("sertool").setLevel(logging.ERROR if quiet else logging.INFO)
    return quiet


def _set_jobs(jobs: int | None) -> int | None:
    from sertool.cores import container_quota, limit_cores

    # torch and BLAS find the CPU affinity for themselves, but not a quota.
    if limit := jobs or (None if "OMP_NUM_THREADS" in os.environ else container_quota()):
        limit_cores(limit)
    return jobs


Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        "-j",
        min=1,
        metavar="N",
        help="Use at most N cores. Default: all that are allowed.",
        callback=_set_jobs,
    ),
]
Quiet = Annotated[
    bool, typer.Option("--quiet", "-q", help="Print nothing on stderr but errors.", callback=_set_verbosity)
]
TextOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write to this file instead of stdout.")
]
ModelOption = Annotated[
    Path | None,
    typer.Option(
        "--model", "-m", metavar="MODEL", help="From `train`, `adapt` or `export`. Default: the built-in one."
    ),
]
Encoders = Annotated[
    str | None, typer.Option("--encoder", metavar="DIR,...", help="A local copy of the model's encoder.")
]
Manifests = Annotated[list[Path] | None, typer.Argument(metavar="MANIFEST", help="Manifests. Default: rows on stdin.")]
Stores = Annotated[list[Path] | None, typer.Argument(metavar="STORE", help="Stores. Default: paths on stdin.")]
Device = Annotated[str, typer.Option(metavar="NAME", help="auto (CUDA when present), cpu, cuda or cuda:N.")]
Precision = Annotated[
    str,
    typer.Option(metavar="NAME", help="auto (int8 quantization on a CPU, bfloat16 on a GPU), float32 or bfloat16."),
]
Name = Annotated[str | None, typer.Option("--name", metavar="TEXT", help="What reports call the model.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")]
ShardOption = Annotated[
    str | None, typer.Option("--shard", metavar="I/N", help="Process only shard I of N, counted from 1.")
]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Skip clips that cannot be used.")]
Answers = Annotated[
    str | None, typer.Option("--classes", metavar="A,B,C", help="Predict only these of the model's classes.")
]
Context = Annotated[
    bool, typer.Option("--context", help="Also train a speaker context model, which uses a speaker's other utterances.")
]
ClassPrior = Annotated[
    str | None,
    typer.Option(metavar="PRIOR", help="uniform, or weights such as neutral=3,anger=2, to replace the model's prior."),
]
Backbone = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="linear (default) or mlp for vectors; resnet18 (default) or resnet50 for logmel; "
        "whisper (LoRA fine-tuning) for audio.",
    ),
]
Init = Annotated[
    str | None,
    typer.Option(
        metavar="FROM",
        help="A ResNet's initial weights: imagenet (default, but not with --preset), random, or a `pretrain` file. "
        "For whisper, the encoder to start from: base (default), another size, or a directory.",
    ),
]
Normalize = Annotated[
    str | None,
    typer.Option(
        metavar="BY",
        help="none, corpus or speaker: remove that group's offset, estimated from the unlabelled audio being scored. "
        "Default: none, except for methods that read the target anyway.",
    ),
]
Preset = Annotated[str | None, typer.Option(metavar="NAME", help="thesis: the thesis's optimisers and budgets.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Change a setting; `sertool info METHOD` lists them. Repeatable."),
]


def split_list(text: str | None) -> list[str]:
    return [word.strip() for word in (text or "").split(",") if word.strip()]


def whole_numbers(option: str, text: str | None) -> list[int]:
    if not all(word.isdecimal() for word in split_list(text)):
        raise UsageError(f"{option} {text}: expected whole numbers, such as 3 or 2,3,4")
    return [int(word) for word in split_list(text)]


def paths_from_stdin(kind: str) -> list[Path]:
    """The files that the previous stage of a pipe wrote. Returns only when that stage has ended."""
    if sys.stdin.isatty():
        raise UsageError(f"no {kind}: name one, or pipe its path in")
    lines = [line for line in sys.stdin.buffer.read().splitlines() if line.strip()]
    if not lines:
        raise SertoolError(f"stdin: no {kind} path; did the command before this one fail?")
    if lines[0].startswith(b"{") or b"\0" in b"".join(lines[:8]):
        raise SertoolError(f"stdin: expected the path of a {kind}, not a file's contents")
    return [Path(os.fsdecode(line)) for line in lines]


def stdin_holds_rows() -> bool:
    return not sys.stdin.isatty() and sys.stdin.buffer.peek(1).lstrip(b"\xef\xbb\xbf \r\n").startswith(b"{")  # type: ignore[union-attr]


def print_path(path: Path) -> None:
    sys.stdout.buffer.write(os.fsencode(path) + b"\n")
    sys.stdout.buffer.flush()
