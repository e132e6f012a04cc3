"""t-SNE pictures of source and target clips, before and after a method."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from sertool.formats.prediction_extras import Map
from sertool.report.figures.chart import Chart, colours, shown
from sertool.report.figures.curves import first_run
from sertool.report.summary import Summary

MOST_MAPS = 4  # each takes a second or two
_FEWEST_CLIPS = 5
_MOST_CLIPS = 500


def maps(summary: Summary) -> Iterator[Chart]:
    """The methods of one target side by side, starting with the target that has the most."""
    usable = {run: sample for run, sample in summary.maps.items() if len(sample.corpus) >= _FEWEST_CLIPS}
    samples = {result: usable[run] for result in summary.results if (run := first_run(result, usable)) is not None}
    scenarios = [result.cell.scenario for result in samples]
    methods = [(result.cell.scenario, result.cell.configuration.method) for result in samples]
    # Every method gets a turn before any gets a second for other settings.
    rank = {
        result: (-scenarios.count(scenario), scenario, methods.index((scenario, method)) != place)
        for place, (result, (scenario, method)) in enumerate(zip(samples, methods, strict=True))
    }
    caption = "Triangles are clips of the target. In t-SNE, only nearness has meaning."
    if len(samples) > MOST_MAPS:
        caption += f" {MOST_MAPS} of {len(samples)} maps are drawn."
    planes: dict[bytes, np.ndarray] = {}  # methods on the same features share their "before"
    for result in sorted(samples, key=rank.__getitem__)[:MOST_MAPS]:
        sample = samples[result]
        for vectors in (sample.before, sample.after):
            if vectors.tobytes() not in planes:
                planes[vectors.tobytes()] = _plane(vectors[_thinned(sample)])
        figure = _figure(
            sample, [planes[vectors.tobytes()] for vectors in (sample.before, sample.after)], result.corpora
        )
        figure.suptitle(shown(result.cell.subject, 60), fontsize=10)
        yield Chart("tsne", result.cell.subject, caption, figure)


def _thinned(sample: Map) -> slice:
    return slice(None, None, -(-len(sample.corpus) // _MOST_CLIPS))


def _plane(vectors: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    centred = vectors - vectors.mean(0)
    if not centred.any():
        return np.zeros((len(vectors), 2))
    # The padding gives t-SNE's PCA start the two dimensions that it needs.
    points = np.pad(centred / np.abs(centred).max(), ((0, 0), (0, 1)))
    with threadpool_limits(1):  # more threads are no faster on so few points, and would change the picture
        return TSNE(perplexity=min(30, len(points) / 4), max_iter=500, random_state=0).fit_transform(points)


def _figure(sample: Map, planes: Sequence[np.ndarray], targets: Sequence[str]) -> Figure:
    figure = Figure((5.6, 4.6))
    panels = figure.subplots(2, 2)
    kept = _thinned(sample)
    is_target = np.isin(sample.corpus[kept], targets)
    for row, what, labels in zip(panels, ("emotion", "corpus"), (sample.emotion, sample.corpus), strict=True):
        names = sorted(set(labels))
        palette = dict(zip(names, colours(len(names)), strict=True)) | {"": "#bbbbbb"}
        inks = np.array([palette[label] for label in labels[kept]])
        for axes, plane in zip(row, planes, strict=True):
            for chosen, marker in ((~is_target, "o"), (is_target, "^")):
                axes.scatter(*plane[chosen].T, s=9, c=inks[chosen].tolist(), marker=marker, linewidths=0, alpha=0.85)
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set(visible=True, color="#dddddd")
        row[0].set_ylabel(f"by {what}")
        handles = [row[1].scatter([], [], s=24, color=palette[name], marker="s") for name in names]
        texts = [shown(name or "unlabelled", 14) for name in names]
        row[1].legend(handles, texts, loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0, borderpad=0)
    panels[0, 0].set_title("before", fontsize=9)
    panels[0, 1].set_title("after", fontsize=9)
    return figure
