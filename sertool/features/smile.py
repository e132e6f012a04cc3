"""`is10` and `egemaps` features, from openSMILE."""

import warnings

import numpy as np

from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings
from sertool.features.encoder import Encoder, FunctionEncoder
from sertool.features.level import SAMPLE_RATE
from sertool.progress import log

_SETS = {"is10": "IS10", "egemaps": "eGeMAPSv02"}
_LICENCE = "openSMILE's licence allows research only, and covers the features and models made with it"
_MAX_SAMPLE = 32767 / 32768  # the wrapper casts to 16 bits without clipping, so +1.0 would wrap round to -1.0


def build_encoder(settings: FeatureSettings, device: str, precision: str) -> Encoder:
    kind = settings["kind"]
    try:
        import opensmile
    except ImportError:
        install = "run `pip install '.[opensmile]'` in sertool's source, or `pip install 'opensmile>=2.6'`"
        raise SertoolError(f"{kind} features need the extra sertool[opensmile]: {install}. {_LICENCE}") from None
    log.info(_LICENCE)
    warnings.filterwarnings("ignore", "Segment too short")  # its NaNs are reported with the clip's name instead
    smile = opensmile.Smile(opensmile.FeatureSet[_SETS[kind]], opensmile.FeatureLevel.Functionals)

    def compute_functionals(samples: np.ndarray) -> np.ndarray:
        # Resampling can overshoot a little, which clipping corrects; a float file may be louder by far.
        peak = np.abs(samples).max()
        return smile(np.clip(samples / peak if peak > 2 else samples, -1, _MAX_SAMPLE), SAMPLE_RATE).ravel()

    return FunctionEncoder({"kind": kind, "rate": SAMPLE_RATE, "set": _SETS[kind]}, compute_functionals)
