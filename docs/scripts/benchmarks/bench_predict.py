"""A loaded recogniser against a classifier of wav2vec2-base's size, and against the processor's limit."""

import json
import statistics
from itertools import cycle

import numpy as np
import soundfile
import soxr

from docs.scripts.benchmarks.loops import read_16k
from docs.scripts.benchmarks.timing import timed

# In Whisper-base's first four layers, for 3 s.
_ENCODER_OPERATIONS = 2 * (300 * 240 * 512 + 150 * (1536 * 512 + 4 * (12 * 512**2 + 2 * 150 * 512)))


def measure_median_seconds(work, *arguments):
    return statistics.median(timed(work, *arguments)[0] for _ in range(15))


def load_peer(device):
    """With random weights, which do not change its speed."""
    import torch
    from transformers import Wav2Vec2Config, Wav2Vec2ForSequenceClassification

    network = Wav2Vec2ForSequenceClassification(Wav2Vec2Config(num_labels=7)).eval().to(device)
    return torch.inference_mode()(lambda samples: network(torch.from_numpy(samples)[None].to(device)).logits.cpu())


def run(bench):
    import torch

    import sertool

    paths = [json.loads(line)["path"] for line in (bench.scratch / bench.manifest("ravdess")).read_text().splitlines()]
    clips = list(map(read_16k, paths[::6]))
    speech = np.resize(clips[0][16000:-16000], 48000)  # 3 s, with no silence to trim
    recognisers = {precision: sertool.load(device="cpu", precision=precision) for precision in ("auto", "float32")}
    peer_seconds = measure_median_seconds(load_peer("cpu"), speech)
    seconds = measure_median_seconds(recognisers["auto"].predict, speech, 16000)
    print(f"3 s of speech, loaded: {seconds:.3f} s, against {peer_seconds:.3f} s: {peer_seconds / seconds:.1f}x")

    torch.set_num_threads(1)
    seconds = measure_median_seconds(torch.mm, torch.randn(1500, 512), torch.randn(512, 2048))
    print(f"one core, a bare float32 product: {2 * 1500 * 512 * 2048 / seconds / 1e9:.0f} billion operations a second")
    predictions = []
    for precision, recogniser in recognisers.items():
        seconds = measure_median_seconds(recogniser.encoder.encode_batch, [speech])
        print(f"one core, the encoder in {precision}: {_ENCODER_OPERATIONS / seconds / 1e9:.0f}")
        predictions.append([row["prediction"] for row in recogniser.predict_many(clips, 16000)])
    print(f"the precisions agree on {np.equal(*predictions).sum()} of {len(clips)} clips")


def write_call(path, clips, hours):
    """The sides take turns on an 8 kHz line, each speaking a whole RAVDESS clip."""
    random, narrow = (
        np.random.default_rng(0),
        [soxr.resample(clip / np.abs(clip).max() / 2, 16000, 8000) for clip in clips],
    )
    with soundfile.SoundFile(path, "w", 8000, 2, "ULAW") as call:
        for turn, speech in enumerate(cycle(narrow)):
            call.write(np.outer(speech, np.roll([1, 0.01], turn)) + random.normal(0, 0.002, (len(speech), 2)))
            if call.frames > hours * 3600 * 8000:
                return
