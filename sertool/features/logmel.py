"""`logmel` features: the thesis's spectrogram, (frames, 128) for the whole clip."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from sertool.errors import SertoolError
from sertool.features.catalogue import FeatureSettings
from sertool.features.encoder import Encoder, FunctionEncoder
from sertool.features.level import SAMPLE_RATE, TARGET_RMS, fit_rms_normalizer
from sertool.features.mel import build_mel_filters

FRAME, HOP, BINS, FLOOR = 1024, 256, 128, 1e-4
_BLOCK_FRAMES = 4096  # bounds the complex spectrum of a long recording

Transform = Callable[[np.ndarray], np.ndarray]  # padded samples to Mel power, (frames, bins)


def _build_numpy_transform() -> Transform:
    """Equal to torchaudio's, without the second that importing torch takes, and its products with zero."""
    window = np.hanning(FRAME + 1)[:-1].astype(np.float32)
    edges = np.geomspace(700, 700 + SAMPLE_RATE / 2, BINS + 2) - 700  # evenly spaced on HTK's Mel scale
    filters = sparse.csr_array(build_mel_filters(edges, FRAME).T.astype(np.float32))

    def transform(samples: np.ndarray) -> np.ndarray:
        squares = np.square(fft.rfft(sliding_window_view(samples, FRAME)[::HOP] * window).view(np.float32))
        return (filters @ (squares[:, ::2] + squares[:, 1::2]).T).T

    return transform


def _build_torchaudio_transform(device: str) -> Transform:
    import torch

    from sertool.device import choose_device

    try:
        from torchaudio.transforms import MelSpectrogram
    except (ImportError, OSError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise SertoolError(
            f"logmel on {device} needs a torchaudio built for torch {torch.__version__}: {cause}"
        ) from None
    torch_device = choose_device(device)
    mel = MelSpectrogram(SAMPLE_RATE, FRAME, hop_length=HOP, n_mels=BINS, center=False).to(torch_device)
    return lambda samples: mel(torch.from_numpy(samples).to(torch_device)).T.cpu().numpy()


def build_encoder(settings: FeatureSettings, device: str, precision: str) -> Encoder:
    # Decoding takes longer than the transform, so a GPU is used only when it is asked for.
    transform = _build_numpy_transform() if device in ("auto", "cpu") else _build_torchaudio_transform(device)

    def compute_spectrogram(samples: np.ndarray) -> np.ndarray:
        normalize, result = fit_rms_normalizer(samples), np.empty((len(samples) // HOP + 1, BINS), np.float32)
        edges = np.linspace(0, len(result), -(-len(result) // _BLOCK_FRAMES) + 1).astype(int).tolist()
        for first, stop in pairwise(edges):
            low, high = first * HOP - FRAME // 2, (stop - 1) * HOP + FRAME // 2
            padding = max(-low, 0), max(high - len(samples), 0)
            np.log(
                transform(np.pad(normalize(samples[max(low, 0) : high]), padding, "reflect")) + FLOOR,
                out=result[first:stop],
            )
        return result

    complete = {"kind": "logmel", "rate": SAMPLE_RATE, "frame": FRAME, "hop": HOP, "bins": BINS}
    return FunctionEncoder(complete | {"level": TARGET_RMS, "floor": FLOOR}, compute_spectrogram)
