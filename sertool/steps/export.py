"""`export`: a model to one ONNX file, from waveform to scores."""

from collections.abc import Sequence
from pathlib import Path

from sertool.errors import SertoolError
from sertool.export.graph import build_graph, check_graph
from sertool.formats.atomic import PathLike, atomic_path
from sertool.formats.outputs import check_output
from sertool.inference.recogniser import Recogniser
from sertool.models.loading import load_model
from sertool.progress import log


def export(
    model: PathLike | None,
    output: PathLike,
    *,
    int8: bool = True,
    classes: Sequence[str] = (),
    encoders: Sequence[str] = (),
) -> Path:
    """`model` None is the built-in one. The file is checked against torch before it is written."""
    check_output(output := Path(output), "an ONNX model", filter(None, [model]))
    recogniser = Recogniser(load_model(model), classes, encoders, "cpu", "auto" if int8 else "float32")
    try:
        max_error = check_graph(graph := build_graph(recogniser), recogniser)
    except SertoolError as error:
        raise SertoolError(f"{model or 'builtin'}: cannot be exported: {error}") from None
    with atomic_path(output) as temporary_path:
        temporary_path.write_bytes(graph)
    log.info("%s: %.0f MB; on test sounds its scores are within %.4f of torch's", output, len(graph) / 1e6, max_error)
    return output
