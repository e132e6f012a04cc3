"""`predict` against the peer and against 0.2.0, whose checkout RELEASE names; and the cost of diarization."""

import json
import os
from pathlib import Path

import soundfile

from docs.scripts.benchmarks.bench_predict import load_peer, write_call
from docs.scripts.benchmarks.loops import read_16k
from docs.scripts.benchmarks.timing import timed


def run(bench):
    def print_ratio(title, cost, baseline_seconds):
        print(f"{title}: {cost}, against {baseline_seconds:.2f} s: {baseline_seconds / cost.seconds:.2f}x")

    manifest = bench.manifest("ravdess")
    paths = [json.loads(line)["path"] for line in (bench.scratch / manifest).read_text().splitlines()]
    write_call(bench.scratch / "call.wav", clips := list(map(read_16k, paths[::24])), 1)
    samples, sample_rate = soundfile.read(bench.scratch / "call.wav", dtype="float32")
    soundfile.write(bench.scratch / "mono.wav", samples.mean(1), sample_rate)

    for path in paths:  # into the page cache, or the first command alone would wait for the disk
        Path(path).read_bytes()
    print(f"the first run: {bench.compile_encoder(manifest)}")
    import_seconds = bench.shell("python -c 'import torch'", 5).seconds
    print_ratio("one clip, against importing torch", bench.sertool(f"predict {paths[0]}", 5), import_seconds)
    costs = {}
    for job in (f"predict {manifest}", "predict call.wav", f"featurize {manifest} -o out.h5"):
        costs[job] = bench.sertool(job)
        if release := os.environ.get("RELEASE"):
            print_ratio(job, costs[job], bench.shell(f"PYTHONPATH={release} python -m sertool {job} -q").seconds)
    named_cost, peer = costs[f"predict {manifest}"], load_peer("cpu")
    print_ratio("a piped manifest", bench.shell(f"cat {manifest} | sertool predict -q"), named_cost.seconds)
    peer(clips[0])
    print_ratio("the peer", named_cost, timed(lambda: list(map(peer, clips)))[0] / len(clips) * len(paths))
    baseline = bench.sertool("predict mono.wav --num-speakers 1")
    print_ratio("diarization", bench.sertool("predict mono.wav"), baseline.seconds)
