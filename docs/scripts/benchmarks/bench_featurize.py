"""`featurize` and `augment` on RAVDESS as whole processes, against the usual loops."""

from importlib.util import find_spec


def run(bench):
    clips = bench.manifest("ravdess")

    def loop(name, repeats=1):
        return bench.shell(f"python -m docs.scripts.benchmarks.loops {name} {clips} 2>/dev/null", repeats).seconds

    def compare(name, arguments, theirs, repeats=1):
        cost = bench.sertool(arguments, repeats)
        print(f"{name}: {cost}; the loop takes {theirs:.1f} s: {theirs / cost.seconds:.2f}x")

    loop("padded_whisper")
    padded = float((bench.scratch / "out-seconds").read_text())
    for options in ("", "--precision float32", "--layer 3", "--preset accurate"):
        bench.compile_encoder(clips, options)
        compare(f"featurize whisper {options}", f"featurize {clips} {options} -o out.h5", padded)
    fastest = min(loop("librosa_logmel", 3), loop("torchaudio_logmel", 3))
    compare("featurize logmel", f"featurize {clips} --features logmel -o out.h5", fastest, 3)
    if find_spec("opensmile"):
        compare("featurize is10", f"featurize {clips} --features is10 -o out.h5", loop("opensmile_is10"))
    compare("augment", f"augment {clips} --out-dir out", loop("audiomentations_thesis", 2), 2)
