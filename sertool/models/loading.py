"""Loading a model by its path, or the built-in one, whose terms of use are shown once."""

import logging
from contextlib import suppress
from pathlib import Path

from sertool.errors import SertoolError
from sertool.formats.atomic import PathLike
from sertool.formats.cache import cache_folder
from sertool.formats.signatures import is_onnx_export
from sertool.models.emotion_model import EmotionModel, Role
from sertool.models.serialization import read_model
from sertool.progress import log

BUILTIN_PATH = Path(__file__).parents[1] / "builtin.safetensors"


def resolve_model_path(path: PathLike | None) -> Path:
    """None and "builtin" name the built-in model, unless the user has a file of that name."""
    return BUILTIN_PATH if path is None or (str(path) == "builtin" and not Path(path).is_file()) else Path(path)


def read_any_model(path: Path, role: Role | None = "model") -> EmotionModel:
    """A safetensors model or an ONNX export."""
    if not is_onnx_export(path):
        return read_model(path, role)
    from sertool.models.onnx_file import read_onnx_model

    return read_onnx_model(path)


def load_model(path: PathLike | None) -> EmotionModel:
    try:
        model = read_any_model(resolve_model_path(path))
    except OSError as error:
        raise SertoolError(f"{path}: {error.strerror}") from None
    marker = cache_folder() / "terms-shown"
    # A quiet job shows nothing, so it leaves the terms for the next run.
    if (terms := model.description.get("terms")) and log.isEnabledFor(logging.WARNING) and not marker.exists():
        log.warning("%s `sertool info builtin` gives the details.", terms)
        with suppress(OSError):
            marker.parent.mkdir(parents=True, exist_ok=True)
            marker.touch()
    return model
