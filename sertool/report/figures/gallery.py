"""Which pictures a report has, and their files."""

from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path

from sertool.formats.atomic import atomic_path
from sertool.formats.outputs import check_output
from sertool.phrases import counted
from sertool.progress import log
from sertool.report.figures.chart import Chart, styled
from sertool.report.figures.curves import curves
from sertool.report.figures.maps import maps
from sertool.report.figures.ratings import scatter
from sertool.report.figures.scores import ablations, bars, confusion, heat_maps
from sertool.report.summary import Summary
from sertool.report.text import Slugs

_MOST_OF_A_KIND = 12
_MOST_CONFUSIONS = 40


def charts_of(summary: Summary, confusions: bool) -> list[Chart]:
    """The page draws its own confusion matrices, so they are wanted only as files."""
    grids, metric = summary.grids, summary.metric
    kinds = [
        ((bars(grid, metric) for grid in grids), _MOST_OF_A_KIND),
        (chain.from_iterable(ablations(grid, metric) for grid in grids), _MOST_OF_A_KIND),
        (chain.from_iterable(heat_maps(grid, metric) for grid in grids), _MOST_OF_A_KIND),
        (chain.from_iterable(curves(grid, summary.curves) for grid in grids), _MOST_OF_A_KIND),
        (map(scatter, summary.rated), _MOST_OF_A_KIND),
        (maps(summary), _MOST_OF_A_KIND),
        (map(confusion, summary.scored if confusions else ()), _MOST_CONFUSIONS),
    ]
    charts: list[Chart] = []
    with styled():
        for kind, most in kinds:
            charts += islice(kind, most)
            if next(kind, None):
                log.info("drew the first %d %s pictures; pass fewer runs to see the rest", most, charts[-1].kind)
    return charts


def save_charts(charts: Sequence[Chart], folder: Path, format: str) -> None:
    stems = Slugs()
    titles = (f"{chart.kind} {chart.title.lower().removeprefix(chart.kind)}" for chart in charts)
    paths = [folder / f"{stems.of(title)}.{format}" for title in titles]
    for path in paths:
        check_output(path, "a figure")
    for chart, path in zip(charts, paths, strict=True):
        with atomic_path(path, durable=False) as draft:
            draft.write_bytes(chart.encoded(format))
    log.info("saved %s in %s", counted(len(charts), "figure"), folder)
