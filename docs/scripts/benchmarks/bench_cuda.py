"""A GPU against the same machine's processor, and against the peer on the same GPU."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import batched

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

import sertool
from docs.scripts.benchmarks.bench_predict import write_call
from docs.scripts.benchmarks.loops import read_16k
from docs.scripts.benchmarks.timing import timed
from sertool.cores import core_count


def run(bench):
    if not torch.cuda.is_available():
        print("cuda: no GPU")
        return

    def read(name):
        return [json.loads(line) for line in (bench.scratch / name).read_text().splitlines()]

    manifest = bench.manifest("ravdess")
    paths = [clip["path"] for clip in read(manifest)]
    write_call(bench.scratch / "call.wav", [read_16k(path) for path in paths[::24]], 1)
    bench.compile_encoder(manifest, "--device cpu")
    bench.sertool(f"featurize {manifest} --features audio -o audio.h5")
    for command in (
        f"predict {paths[0]}",
        f"featurize {manifest} -o out.h5",
        f"predict {manifest} -o DEVICE.jsonl",
        "predict call.wav -o out.jsonl",
        "train audio.h5 --backbone whisper --set steps=200 -o out",
    ):
        gpu, cpu = (bench.sertool(f"{command} --device DEVICE".replace("DEVICE", name)) for name in ("cuda", "cpu"))
        print(f"{command}: {gpu}; on the processor {cpu}: {cpu.seconds / gpu.seconds:.1f}x")
    same = [
        one["prediction"] == other["prediction"]
        for one, other in zip(*map(read, ("cuda.jsonl", "cpu.jsonl")), strict=True)
    ]
    print(f"the two give the same emotion for {sum(same)} of {len(same)} clips")

    time_loaded(paths)


def time_loaded(paths, clip_count=7000):
    """Loaded models, from files to scores. The peer decodes on a thread pool, and runs padded batches in float16."""
    from transformers import Wav2Vec2Config, Wav2Vec2ForSequenceClassification

    peer = Wav2Vec2ForSequenceClassification(Wav2Vec2Config(num_labels=7)).eval().half().cuda()

    @torch.inference_mode()
    def run_peer(paths):
        with ThreadPoolExecutor(core_count()) as pool:
            for batch in batched(pool.map(read_16k, paths), 64, strict=False):
                peer(pad_sequence(list(map(torch.from_numpy, batch)), True).cuda().half()).logits.cpu()

    paths, on_gpu, on_cpu = (
        np.resize(paths, clip_count).tolist(),
        sertool.load(device="cuda"),
        sertool.load(device="cpu"),
    )
    jobs = {
        "the GPU": lambda paths: list(on_gpu.predict_many(paths)),
        "the CPU": lambda paths: list(on_cpu.predict_many(paths)),
        "the peer": run_peer,
    }
    for name, job in jobs.items():
        job(paths[:200])  # warm-up
        print(f"{clip_count:,} clips, loaded, {name}: {timed(job, paths)[0]:.2f} s")
    for name, predict in (
        ("the GPU", on_gpu.predict),
        ("the CPU", on_cpu.predict),
        ("the peer", lambda path: run_peer([path])),
    ):
        print(f"one clip, loaded, {name}: {1000 * np.median([timed(predict, path)[0] for path in paths[:60]]):.1f} ms")
