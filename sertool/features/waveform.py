"""`audio`: the speech itself, for training an encoder. A row is 10 ms of samples."""

import numpy as np

from sertool.features.catalogue import FeatureSettings
from sertool.features.encoder import Encoder, FunctionEncoder
from sertool.features.level import SAMPLE_RATE, TRIM_DB, trim_silence

_ROW_SAMPLES = SAMPLE_RATE // 100


def trim_into_rows(samples: np.ndarray) -> np.ndarray:
    speech = trim_silence(samples)
    return speech[: len(speech) // _ROW_SAMPLES * _ROW_SAMPLES].reshape(-1, _ROW_SAMPLES)


def build_encoder(settings: FeatureSettings, device: str, precision: str) -> Encoder:
    return FunctionEncoder({"kind": "audio", "rate": SAMPLE_RATE, "trim_db": TRIM_DB}, trim_into_rows)
