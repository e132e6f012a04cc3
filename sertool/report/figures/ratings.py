"""Scatter plots of predicted against true ratings."""

from matplotlib.figure import Figure

from sertool.report.figures.chart import Chart, colours, shown
from sertool.report.results import Result

_MOST_PANELS = 6


def scatter(result: Result) -> Chart:
    ratings = list(result.ratings.items())[:_MOST_PANELS]
    figure = Figure((0.4 + 3 * len(ratings), 3.6))
    panels = figure.subplots(1, len(ratings), squeeze=False)[0]
    for axes, (name, one), colour in zip(panels, ratings, colours(len(ratings)), strict=True):
        ends = one.points.min(), one.points.max()
        axes.plot(ends, ends, color="#888888", linewidth=0.8)
        axes.plot(*one.points, "o", color=colour, markersize=3, markeredgewidth=0, alpha=0.4)
        axes.set(title=f"{shown(name, 16)}: CCC {one.ccc.value:z.3f}", xlabel="true", box_aspect=1)
    panels[0].set_ylabel("predicted")
    figure.suptitle(shown(result.cell.subject, 60), fontsize=10)
    caption = "Each dot is a clip of the first seed, up to 1,000 of them. Perfect predictions lie on the line."
    return Chart("ratings", result.cell.subject, caption, figure)
