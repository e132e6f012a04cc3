"""Memory on a store the size of VoxCeleb."""

from itertools import repeat

import numpy as np

from sertool.formats.manifest import Clip
from sertool.formats.store import write_store


def run(bench):
    clips = [Clip(f"voices/{number}", f"/{number}.wav", "voices", str(number % 1251)) for number in range(150_000)]
    frames = np.random.default_rng(0).standard_normal((126, 128), np.float32)
    hashes, shapes = [f"{number:032}" for number in range(len(clips))], [frames.shape] * len(clips)
    write_store(bench.scratch / "voices.h5", {"kind": "logmel"}, clips, hashes, shapes, repeat(frames, len(clips)))
    cost = bench.sertool("pretrain voices.h5 --preset thesis --set steps=4 -o out")
    print(f"pretrain, 150,000 clips in a store of 9.7 GB, 4 steps of the thesis's batch: {cost}")
