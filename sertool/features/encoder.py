"""The interface from waveforms to features, and the loader of each kind."""

import ctypes
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings

_MODULE_NAMES = {"hf": "wav2vec", "audio": "waveform", "is10": "smile", "egemaps": "smile"}
_MODULE_NAMES |= {name: name for name in ("whisper", "logmel", "stats")}


class Encoder(Protocol):
    settings: FeatureSettings  # complete: equal settings give equal features
    precision: str  # as resolved on this device, such as "int8+float32"
    max_batch_seconds: float  # of padded audio; 0 for one clip at a time, on every core

    def encode_batch(self, clips: Sequence[np.ndarray], use_all_cores: bool = False) -> list[np.ndarray]:
        """The features of each mono clip at 16 kHz. Thread-safe. `use_all_cores` is a hint: no other clip waits."""


@dataclass
class FunctionEncoder:
    settings: FeatureSettings
    encode_clip: Callable[[np.ndarray], np.ndarray]
    precision: str = "float32"
    max_batch_seconds: float = 0

    def encode_batch(self, clips: Sequence[np.ndarray], use_all_cores: bool = False) -> list[np.ndarray]:
        return list(map(self.encode_clip, clips))


def load_encoder(
    settings: FeatureSettings, device: str = "auto", precision: str = "auto", lora_weights: dict | None = None
) -> Encoder:
    if settings["kind"] not in _MODULE_NAMES:
        raise SertoolError(f"{settings['kind']} features cannot be computed from audio; use featurize and eval")
    if settings["kind"] == "whisper" and precision in ("auto", "float32") and _resolves_to_cpu(device):
        from sertool.features.onnx_encoder import load_cached_encoder

        return load_cached_encoder(settings, lora_weights or {}, int8=precision == "auto")
    build = import_module(f"sertool.features.{_MODULE_NAMES[settings['kind']]}").build_encoder
    return build(settings, device, precision, lora_weights) if lora_weights else build(settings, device, precision)


def _resolves_to_cpu(device: str) -> bool:
    """Imports torch, which takes seconds, only if there may be a GPU."""
    if device == "cpu" or (device == "auto" and not (find_spec("torch") and _has_gpu_driver())):
        return True
    from sertool.device import choose_device

    return choose_device(device).type == "cpu"


def _has_gpu_driver() -> bool:
    try:
        return bool(ctypes.CDLL("libcuda.so.1")) and os.environ.get("CUDA_VISIBLE_DEVICES") != ""
    except OSError:
        return Path("/dev/kfd").exists()  # ROCm's
