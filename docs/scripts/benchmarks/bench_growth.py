"""Time and memory on CREMA-D, and on ten times as many clips."""

from dataclasses import replace

from sertool.formats.manifest import read_manifests, write_manifest

COMMANDS = (
    "featurize clips -o store.h5",
    "train store.h5 --target b -o model",
    *(f"train store.h5 --target b --method {name} -o out" for name in ("selftrain", "utcl", "jda", "gsda", "dtlc")),
    "eval -m model store.h5 -o rows",
    "report rows",
    "sweep store.h5",
    "predict -m model - < clips",
    "augment clips --out-dir out",
    "featurize clips --features logmel -o mel.h5",
    "pretrain mel.h5 --set steps=20 --set checkpoint_seconds=0 -o out",  # so that both sizes save checkpoints
)


def run(bench):
    corpus = read_manifests([bench.scratch / bench.manifest("cremad")])
    bench.compile_encoder("cremad.jsonl")
    costs = {}
    for copies in (1, 10):
        # Each copy starts a millisecond later, so that no audio repeats and all of it must be computed.
        clips = [
            replace(clip, id=f"{clip.id}/{copy}", corpus="ab"[int(clip.speaker) % 2], start=copy / 1000)
            for copy in range(copies)
            for clip in corpus
        ]
        write_manifest(clips, bench.scratch / "clips")
        for command in COMMANDS:
            cost = bench.sertool(command)
            growth = cost.seconds / costs.setdefault(command, cost).seconds
            print(f"{command}, {len(clips):,} clips: {cost}" + f": {growth:.1f}x the time" * (copies > 1))
        bench.shell("rm store.h5 mel.h5")
