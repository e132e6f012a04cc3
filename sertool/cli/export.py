from pathlib import Path
from typing import Annotated

import typer

from sertool.cli.options import Answers, Encoders, Jobs, ModelOption, Quiet, print_path, split_list


def command(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")],
    model: ModelOption = None,
    int8: Annotated[
        bool,
        typer.Option(
            "--int8/--float32", help="int8 quantization is smaller and faster; float32 is exact. Default: int8."
        ),
    ] = True,
    classes: Answers = None,
    encoder: Encoders = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
) -> None:
    """Write a model as one ONNX file, from waveform to scores.

    It runs under onnxruntime with neither torch nor sertool. Its input is one utterance: mono float32 at 16 kHz, of up
    to 30 s. `predict -m FILE` runs it on whole recordings, with VAD, diarization and speaker context, and needs no
    torch. Prints the file's path.

    \b
    Example:
      sertool export -o emotion.onnx
    """
    from sertool.steps.export import export

    print_path(export(model, output, int8=int8, classes=split_list(classes), encoders=split_list(encoder)))
