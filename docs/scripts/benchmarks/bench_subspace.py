"""TCA and JDA against their dense textbook form, and UTCL's time and memory."""

import multiprocessing
import resource
import sys
from importlib.util import find_spec

import numpy as np

from docs.scripts.benchmarks.timing import timed
from sertool.formats.emotions import THESIS_EMOTIONS
from sertool.formats.manifest import read_manifests, write_manifest
from sertool.formats.store import read_stores
from sertool.methods.subspace_settings import JdaSettings, TcaSettings, UtclSettings
from sertool.subspace.apply import unit_rows
from sertool.subspace.fit import fit
from sertool.subspace.matching import learn_jda, learn_tca
from sertool.subspace.problem import Problem
from sertool.subspace.scaling import scale_corpora
from tests.subspace.textbook import dense_matching

WIDTH, CLASSES = 1582, 4


def is10_like(count):
    """Source, labels and target: correlated features whose i-th component has variance 1 / i. Classes overlap."""
    random = np.random.default_rng(0)
    labels = np.arange(count) % CLASSES
    latent = random.standard_normal((count, WIDTH), np.float32)
    latent += 0.1 * random.standard_normal((CLASSES, WIDTH), np.float32)[labels]
    latent[count // 2 :] += 0.5 * random.standard_normal(WIDTH, np.float32)
    latent /= np.sqrt(np.arange(1, WIDTH + 1))
    clips = latent @ np.linalg.qr(random.standard_normal((WIDTH, WIDTH), np.float32))[0]
    return clips[: count // 2], labels[: count // 2], clips[count // 2 :]


def real_is10(bench):
    """Source, labels and target: 1,000 clips of CREMA-D and 1,000 of RAVDESS."""
    source, target = (read_manifests([bench.scratch / bench.manifest(name)]) for name in ("cremad", "ravdess"))
    source = [clip for clip in source if clip.emotion in THESIS_EMOTIONS][:1000]
    write_manifest(source + target[:1000], bench.scratch / "clips")
    bench.sertool("featurize clips --features is10 -o is10.h5")
    store = read_stores([bench.scratch / "is10.h5"])
    source = store.where(lambda clip: clip.corpus == "cremad")
    target = store.where(lambda clip: clip.corpus == "ravdess")
    return source.features, np.unique([clip.emotion for clip in source.clips], return_inverse=True)[1], target.features


def compare_with_textbook(name, learn, settings, rounds, source, labels, target):
    clips = unit_rows(scale_corpora(settings.scaling, source, np.zeros_like(labels), target)[0])
    ours, subspace = min((timed(learn, Problem(clips, labels), settings) for _ in range(3)), key=lambda run: run[0])
    theirs, expected = timed(dense_matching, clips, labels, settings.dimensions, settings.regularization, rounds)
    points = unit_rows(clips @ subspace.projection)
    difference = np.abs(points @ points.T - expected @ expected.T).max()
    print(
        f"{name}, {len(clips):,} x {WIDTH}: {ours:.2f} s against {theirs:.2f} s dense, {theirs / ours:.1f}x; "
        f"cosines between clips differ by at most {difference:.0e}"
    )


def measure_utcl(count):
    source, labels, target = is10_like(count)
    thirds = np.arange(len(labels)) * 3 // len(labels)
    folds = [(np.flatnonzero(thirds != third), np.flatnonzero(thirds == third)) for third in range(3)]
    settings = UtclSettings()
    seconds, (_, curve, _) = timed(fit, "utcl", settings, source, labels, np.zeros_like(labels), target, folds)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(
        f"utcl, {count:,} x {WIDTH}: {seconds:.1f} s for the whole fit of {len(curve) - 1} rounds, "
        f"{peak / 1e9:.2f} GB at the process's peak",
        flush=True,
    )


def run(bench):
    # Each in a process of its own, started while this one is small, so that the peak is the fit's.
    for count in (1000, 10_000):
        process = multiprocessing.get_context("spawn").Process(target=measure_utcl, args=[count])
        process.start()
        process.join()
        if process.exitcode:
            sys.exit(1)
    if find_spec("opensmile"):
        speech = real_is10(bench)
        compare_with_textbook("tca", learn_tca, TcaSettings(), 1, *speech)
        compare_with_textbook("jda", learn_jda, JdaSettings(), JdaSettings().rounds, *speech)
