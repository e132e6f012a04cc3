"""What people write without sertool: python -m docs.scripts.benchmarks.loops NAME MANIFEST"""

import json
import sys
import time
from pathlib import Path


def to_hdf5(paths, features_of):
    import h5py

    with h5py.File("out.h5", "w") as file:
        for number, path in enumerate(paths):
            file[str(number)] = features_of(path)


def librosa_logmel(paths):
    import librosa
    import numpy as np

    def features_of(path):
        samples, rate = librosa.load(path, sr=16000)
        return np.log(librosa.feature.melspectrogram(y=samples, sr=rate, n_fft=1024, hop_length=256, n_mels=128) + 1e-4)

    to_hdf5(paths, features_of)


def torchaudio_logmel(paths):
    from functools import cache

    import soundfile
    import torch
    from torchaudio import transforms

    mel, resampler = transforms.MelSpectrogram(16000, 1024, hop_length=256, n_mels=128), cache(transforms.Resample)

    def features_of(path):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        return (mel(resampler(rate, 16000)(torch.from_numpy(samples).mean(1))) + 1e-4).log().numpy()

    to_hdf5(paths, features_of)


def read_16k(path):
    import soundfile
    import soxr

    samples, rate = soundfile.read(path, dtype="float32")
    return soxr.resample(samples.mean(1) if samples.ndim > 1 else samples, rate, 16000)


def opensmile_is10(paths):
    import opensmile

    smile = opensmile.Smile(opensmile.FeatureSet.IS10, opensmile.FeatureLevel.Functionals)
    to_hdf5(paths, lambda path: smile.process_signal(read_16k(path), 16000).to_numpy())


def audiomentations_thesis(paths):
    import soundfile
    from audiomentations import Compose, Shift, TimeStretch

    transform = Compose([TimeStretch(0.8, 1.25, leave_length_unchanged=False, p=0.7), Shift(p=0.8)])
    Path("out").mkdir()
    for number, path in enumerate(paths):
        soundfile.write(f"out/{number}.wav", transform(read_16k(path), 16000), 16000)


def padded_whisper(paths):
    """Every clip costs the same, so this writes the seconds that a few took, scaled to all, with no start-up."""
    import torch
    from transformers import WhisperFeatureExtractor, WhisperModel

    device = "cuda" if torch.cuda.is_available() else "cpu"
    encoder, extract = WhisperModel.from_pretrained("openai/whisper-base").encoder.to(device), WhisperFeatureExtractor()
    times = []
    for path in paths[:41]:
        inputs = extract(read_16k(path), sampling_rate=16000, return_tensors="pt").input_features
        with torch.no_grad():
            encoder(inputs.to(device)).last_hidden_state.mean(1).cpu()
        times.append(time.perf_counter())
    Path("out-seconds").write_text(str((times[-1] - times[0]) / (len(times) - 1) * len(paths)))


if __name__ == "__main__":
    globals()[sys.argv[1]]([json.loads(line)["path"] for line in Path(sys.argv[2]).read_text().splitlines()])
