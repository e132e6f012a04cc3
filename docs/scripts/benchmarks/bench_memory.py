"""`predict` on one hour and on ten hours of a call, and `--update` with nothing new in 20,000 files."""

import json
import os

from docs.scripts.benchmarks.bench_predict import write_call
from docs.scripts.benchmarks.loops import read_16k
from sertool.formats.jsonlines import write_rows
from sertool.inference.inputs import gather_clips
from sertool.steps.predict import PredictJob


def run(bench):
    manifest = bench.manifest("ravdess")
    paths = [json.loads(line)["path"] for line in (bench.scratch / manifest).read_text().splitlines()]
    clips, call = list(map(read_16k, paths[::24])), bench.scratch / "call.wav"
    bench.compile_encoder(manifest)

    write_call(call, clips, 1 / 60)
    (inbox := bench.scratch / "inbox").mkdir()
    for index in range(20_000):
        (inbox / f"{index}.wav").symlink_to(call)
    row = next((job := PredictJob(None)).predict_clips(gather_clips(call)))
    keys = ({"id": clip.id, "path": clip.path, "stamp": job.compute_cache_key(clip)} for clip in gather_clips(inbox))
    write_rows((row | key for key in keys), bench.scratch / "rows.jsonl")
    print(f"--update, 20,000 calls of a minute: {bench.sertool('predict inbox -o rows.jsonl --update')}")

    for hours in map(int, os.environ.get("HOURS", "1 10").split()):
        write_call(call, clips, hours)
        print(f"{hours} h of a two-channel call: {bench.sertool('predict call.wav --device cpu -o out.jsonl')}")
