"""Training curves of neural methods, and convergence curves of subspace methods."""

from collections.abc import Iterator, Mapping

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sertool.formats.prediction_extras import Curve
from sertool.report.figures.chart import Chart, colours, legend, shown
from sertool.report.results import Result
from sertool.report.summary import Grid

_AXIS_NAMES = {"loss": "training loss", "validation_uar": "validation UAR (%)", "objective": "objective"}


def curves(grid: Grid, by_run: Mapping[int, Curve]) -> Iterator[Chart]:
    """One chart for each configuration, with the first seed of each scenario."""
    for one, line in grid.lines.items():
        drawn = {name: by_run[run] for name, result in line.items() if (run := first_run(result, by_run)) is not None}
        series = [name for name in _AXIS_NAMES if any(name in curve for curve in drawn.values())]
        if not series:
            continue
        converging = series == ["objective"]
        figure = Figure((4.6, 1.0 + 1.5 * max(len(series), 2) + 0.06 * len(drawn)))
        panels = figure.subplots(len(series), sharex=True, squeeze=False)[:, 0]
        palette, handles = dict(zip(grid.scenarios, colours(len(grid.scenarios)), strict=True)), {}
        for axes, name in zip(panels, series, strict=True):
            for scenario, curve in drawn.items():
                if name in curve:
                    style = {"color": palette[scenario], "marker": "." if len(curve[name]) < 25 else "", "ms": 4}
                    (handles[scenario],) = axes.plot(curve["step"], curve[name], linewidth=1.2, **style)
            axes.set_ylabel(_AXIS_NAMES[name])
            axes.grid(axis="y")
        panels[0].set_title(shown(one.label))
        panels[-1].set_xlabel("iteration" if converging else "step")
        panels[-1].xaxis.set_major_locator(MaxNLocator(6, integer=True))
        legend(figure, [*handles.values()], [*handles])
        caption = "Convergence" if converging else "Training"
        yield Chart("curves", one.label, f"{caption} for each target, on its first seed.", figure)


def first_run(result: Result, having: Mapping[int, object]) -> int | None:
    """The result's run with the lowest seed and fold among those in `having`."""
    runs = {(run["seed"], run["fold"] or 0, repr(run)): index for index, run in result.runs.items() if index in having}
    return runs[min(runs)] if runs else None
