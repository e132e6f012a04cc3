"""Pictures of scores: bars, the ablation, the source-by-target heat map and confusion matrices."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.figure import Figure

from sertool.report.classes import stated_classes
from sertool.report.comparisons import grid_columns, grid_line, grid_title
from sertool.report.configurations import Access, Configuration, settings_words
from sertool.report.figures.chart import Chart, colours, legend, shown
from sertool.report.results import Result
from sertool.report.summary import Grid
from sertool.scoring.intervals import LEVEL
from sertool.scoring.metrics import METRICS, share

_HATCHES = {Access.AUDIO: "///", Access.LABELS: "...", Access.ORACLE: "xxx"}


def bars(grid: Grid, metric: str) -> Chart:
    names = {one: one.label for one in grid.lines}
    return _bars("bars", grid_title(grid, metric), grid, metric, names)


def ablations(grid: Grid, metric: str) -> Iterator[Chart]:
    """One chart for each set of configurations that differ in their settings alone."""
    families: dict[str, list[Configuration]] = defaultdict(list)
    for one in grid.lines:
        families[repr(one.fields | {"settings": None})].append(one)
    for family in families.values():
        if len(family) > 1:
            settings = [one.fields["settings"] for one in family]
            names = {
                one: (" ".join(settings_words(one.fields["settings"], settings)) or "default settings") + one.marks
                for one in family
            }
            yield _bars("ablation", f"Ablation of {family[0].name}", grid, metric, names)


def _bars(kind: str, title: str, grid: Grid, metric: str, names: dict[Configuration, str]) -> Chart:
    columns = grid_columns(grid)
    inches = float(np.clip(1.5 + len(columns) * max(1.0, 0.3 * len(names)), 5, 14))
    figure = Figure((inches, 3.2 + 0.08 * len(names)))
    axes = figure.subplots()
    width, handles = min(0.8 / len(names), 0.4), []
    for place, (one, colour) in enumerate(zip(names, colours(len(names)), strict=True)):
        present = {column: each for column, each in enumerate(grid_line(grid, one, metric)) if each}
        x = np.array([*present]) + (place - (len(names) - 1) / 2) * width
        values = [each.value for each in present.values()]
        hatch = _HATCHES.get(one.access)
        handles.append(axes.bar(x, values, width, color=colour, hatch=hatch, edgecolor="white", linewidth=0.6))
        low, high = np.array([each.interval or (np.nan, np.nan) for each in present.values()]).T
        axes.errorbar(x, (low + high) / 2, (high - low) / 2, fmt="none", ecolor="#222222", elinewidth=0.9, capsize=2)
    labels = [shown(name, 32) for name in columns]
    slanted = (inches - 0.6) / len(columns) < 0.08 * max(map(len, labels))
    axes.set_xticks(range(len(columns)), labels, rotation=35 * slanted, ha="right" if slanted else "center")
    axes.set(ylabel=f"{METRICS[metric]} (%)", xlim=(-0.6, len(columns) - 0.4), ylim=(0, None))
    axes.grid(axis="y")
    legend(figure, handles, [*names.values()])
    caption = f"Error bars are {LEVEL}% intervals."
    caption += " Hatched bars used target audio or labels." * any(one.access for one in names)
    caption += " " + stated_classes(grid.results)
    return Chart(kind, title, caption, figure)


def heat_maps(grid: Grid, metric: str) -> Iterator[Chart]:
    """For each configuration that was trained on single corpora in turn."""
    for one, line in grid.lines.items():
        pairs = [result for result in line.values() if len(result.cell.task.sources) == len(result.corpora) == 1]
        values = {(each.cell.task.sources[0], each.corpora[0]): each.scores[metric].value for each in pairs}
        sources, targets = (sorted({pair[side] for pair in values}) for side in (0, 1))
        if len(sources) > 1 and len(values) == len(pairs) and any(source != target for source, target in values):
            cells = np.array([[values.get((source, target), np.nan) for target in targets] for source in sources])
            figure = _matrix(cells, sources, targets, "trained on", "tested on", one.label)
            yield Chart("heat-map", one.label, f"{METRICS[metric]} (%) by source and target.", figure)


def confusion(result: Result) -> Chart:
    counts = np.array(result.confusion)[[name in result.recall for name in result.classes]]
    shares = 100 * share(counts, counts.sum(1, keepdims=True))
    figure = _matrix(shares, [*result.recall], result.classes, "truth", "prediction", result.cell.subject)
    return Chart("confusion", result.cell.subject, "Percent of each emotion's clips.", figure)


def _matrix(cells: np.ndarray, down: Sequence[str], across: Sequence[str], y: str, x: str, title: str) -> Figure:
    figure = Figure((min(1.8 + 0.5 * len(across), 16), min(1.6 + 0.42 * len(down), 16)))
    axes = figure.subplots()
    axes.pcolormesh(cells, cmap="Blues", vmin=0, vmax=100, edgecolors="white", linewidth=1)
    for (row, column), value in np.ndenumerate(cells):
        if not np.isnan(value):
            ink = "white" if value > 58 else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.1f}", ha="center", va="center", color=ink, in_layout=False)
    axes.set_xticks(np.arange(len(across)) + 0.5, [shown(name, 16) for name in across], rotation=35, ha="right")
    axes.set_yticks(np.arange(len(down)) + 0.5, [shown(name, 16) for name in down])
    axes.set(xlabel=x, ylabel=y, title=shown(title, 20 + 5 * len(across)), frame_on=False)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    return figure
