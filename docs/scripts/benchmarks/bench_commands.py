"""Start-up, and every command beside its Python function, on 10 and 1,000 clips of CREMA-D."""

import shutil
from dataclasses import replace

from docs.scripts.benchmarks.timing import timed


def run(bench):
    imports, usage = (bench.shell(line, 15) for line in ("python -c 'import typer, rich'", "sertool --help"))
    print(f"--help: {usage.seconds / imports.seconds:.2f}x the time of importing typer and rich")

    from sertool.formats.manifest import write_manifest
    from sertool.steps.adapt import adapt
    from sertool.steps.augment import augment
    from sertool.steps.evaluate import evaluate
    from sertool.steps.featurize import featurize
    from sertool.steps.fetch import fetch
    from sertool.steps.info import info
    from sertool.steps.label import write_labelling_page
    from sertool.steps.predict import predict
    from sertool.steps.report import scores
    from sertool.steps.sweep import sweep
    from sertool.steps.train import pretrain, train

    seconds, everything = timed(fetch, ["cremad"], bench.corpora / "cremad")
    print(f"fetch, {len(everything)} clips: command {bench.sertool('fetch cremad --from $CORPORA/cremad', 3)}", end="")
    print(f"; function {seconds:.2f} s")
    few = [clip for clip in everything if clip.emotion in ("anger", "sadness") and "_DFA_" in clip.id][:10]
    bench.compile_encoder(bench.manifest("cremad"))
    directory = bench.scratch
    store, mel, model, rows = (directory / name for name in ("store.h5", "mel.h5", "model", "rows"))
    for clips in (few, everything[:1000]):
        clips = [replace(clip, corpus="ab"[int(clip.speaker) % 2]) for clip in clips]
        write_manifest(clips, directory / "clips")
        jobs = {
            "featurize clips -o out": (featurize, clips, store),
            "featurize clips --features logmel -o out": (featurize, clips, mel, "logmel"),
            "augment clips --out-dir out": (augment, clips, directory / "out"),
            "pretrain mel.h5 --set steps=5 -o out": (
                lambda: pretrain([mel], directory / "out", settings={"steps": 5}),
            ),
            "train store.h5 --target b -o out": (lambda: train([store], model, target="b"),),
            "eval -m model store.h5 -o rows": (evaluate, model, [store]),
            "report rows": (scores, [rows]),
            "predict -m model - < clips": (lambda given: list(predict(model, given)), clips),
            "label rows -o out": (write_labelling_page, rows, directory / "out"),
            "adapt -m model store.h5 -o out": (adapt, model, store, directory / "out"),
            "sweep store.h5": (lambda: list(sweep([store], work_folder=directory / "out")),),
            "info store.h5": (info, store),
        }
        for arguments, (function, *given) in jobs.items():
            command = bench.sertool(arguments)
            shutil.rmtree(directory / "out") if (directory / "out").is_dir() else (directory / "out").unlink(
                missing_ok=True
            )
            print(f"{arguments}, {len(clips)} clips: command {command}; function {timed(function, *given)[0]:.2f} s")
        store.unlink()
        mel.unlink()
