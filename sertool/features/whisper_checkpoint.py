"""A Whisper checkpoint's configuration and encoder weights, from a directory or the hub."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import SafetensorError, safe_open

from sertool.errors import SertoolError
from sertool.features.catalogue import choose_layers
from sertool.features.tensor_range import TensorRange, fetch_tensor_range
from sertool.hub import REVISIONS, model_file, weight_files

if TYPE_CHECKING:
    from torch import Tensor

# The first layers of the default encoder are contiguous, and a fifth of its file.
_RANGE_MODEL, _RANGE_DEPTH = "openai/whisper-base", 4
_ENCODER_RANGE = TensorRange(
    "model.encoder.conv1.bias", 208_041_568, 265_188_960,
    "da83cb92162e58979b6d529f1aa416f8f96d6b75afa04d9b352fca0f8678f10f",
)  # fmt: skip


def read_config(model: str) -> dict:
    try:
        config = json.loads(model_file(model, "config.json").read_bytes())
    except ValueError:
        raise SertoolError(f"{model}: config.json is not JSON") from None
    if config.get("model_type") != "whisper":
        raise SertoolError(f"{model}: not a Whisper model; for the wav2vec2 family use --features hf:{model}")
    return config


def resolve_layers(model: str, layers: list[int]) -> list[int]:
    return layers or choose_layers(model, read_config(model)["encoder_layers"], layers)


def identify_checkpoint(model: str) -> object:
    """A value that changes whenever the weights do, without reading them."""
    if model in REVISIONS:
        return REVISIONS[model]
    return read_config(model), [
        (str(path), path.stat().st_size, path.stat().st_ctime_ns) for path in _list_files(model)
    ]


def read_encoder_weights(model: str, depth: int) -> dict[str, Tensor]:
    """The convolutions, the positions and the first `depth` layers, by their names within the encoder."""
    prefixes = "conv", "embed_positions", *(f"layers.{index}." for index in range(depth))
    range_path = fetch_tensor_range(model, _ENCODER_RANGE) if model == _RANGE_MODEL and depth <= _RANGE_DEPTH else None
    weights: dict[str, Tensor] = {}
    for path in [range_path] if range_path else _list_files(model):
        try:
            with safe_open(path, "pt") as file:
                names = {name.partition("encoder.")[2]: name for name in file.keys()}  # noqa: SIM118
                weights |= {key: file.get_tensor(name) for key, name in names.items() if key.startswith(prefixes)}
        except SafetensorError as error:
            raise SertoolError(f"{path}: damaged weights of {model}: {error}") from None
    return weights


def _list_files(model: str) -> list[Path]:
    return weight_files(model, ("model.safetensors",))
