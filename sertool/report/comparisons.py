"""Tables of methods against targets."""

from collections.abc import Iterator, Mapping

from sertool.phrases import capitalized, counted
from sertool.report.classes import same_classes, stated_classes
from sertool.report.configurations import Access, Configuration, share_solver
from sertool.report.estimates import Estimate
from sertool.report.layout import ABSENT, Entry, Line, Section, Table, with_deviation, with_interval
from sertool.report.published import matching
from sertool.report.summary import BASELINE, Grid, Summary
from sertool.scoring.intervals import LEVEL
from sertool.scoring.metrics import METRICS

_PROTOCOLS = {
    "corpus": "leaving one corpus out",
    "pairs": "from each source to each target",
    "speaker": "on unheard speakers of one corpus",
    "thesis": "in the thesis's scenarios",
    "utcl": "on the split of the UTCL slides",
    "shots": "by the number of labelled target clips a class",
}
_HEADINGS = {
    Access.NONE: "No target audio",
    Access.AUDIO: "With target audio",
    Access.LABELS: "With target labels",
    Access.ORACLE: "Oracles: settings chosen by the target's own score",
}


def protocol_words(grid: Grid) -> str:
    return _PROTOCOLS.get(grid.protocol, grid.protocol or "by target")


def grid_title(grid: Grid, metric: str) -> str:
    return f"{capitalized(METRICS[metric])} (%) {protocol_words(grid)}"


def grid_columns(grid: Grid) -> list[str]:
    mixed = not all(mean.same_classes for mean in grid.means.values())
    return grid.scenarios + ["mean (mixed classes)" if mixed else "mean"] * bool(grid.means)


def grid_line(grid: Grid, line: Configuration, metric: str, part: str = "scores") -> list[Estimate | None]:
    """One estimate for each of `grid_columns`. `part` is "scores" or "difference"."""
    cells = [*map(grid.lines[line].get, grid.scenarios), *[grid.means.get(line)] * bool(grid.means)]
    return [getattr(cell, part).get(metric) if cell else None for cell in cells]


def apart(lines: Mapping[Configuration, list[Entry]]) -> list[Section]:
    """Runs that were given target audio or labels go under headings of their own."""
    accesses = sorted({one.access for one in lines})
    return [
        Section(
            _HEADINGS[access] * any(accesses),
            [Line(one.marked_name, entries) for one, entries in lines.items() if one.access == access],
        )
        for access in accesses
    ]


def score_table(grid: Grid, metric: str) -> Table:
    estimates = {one: grid_line(grid, one, metric) for one in grid.lines}

    def is_best(one: Configuration, column: int, estimate: Estimate) -> bool:
        peers = {
            other: each.value
            for other, line in estimates.items()
            if other.access == one.access and (each := line[column])
        }
        scenarios = grid.scenarios[column : column + 1] or grid.scenarios
        one_task = all(same_classes([grid.lines[peer][scenario] for peer in peers]) for scenario in scenarios)
        return one_task and share_solver(peers) and len(peers) > 1 and estimate.value == max(peers.values())

    lines = {
        one: [with_deviation(each, is_best(one, column, each)) if each else ABSENT for column, each in enumerate(line)]
        for one, line in estimates.items()
    }
    seeds = sorted({len(result.seeds) for line in grid.lines.values() for result in line.values()})
    span = f"{seeds[0]} to " * (len(seeds) > 1) + counted(seeds[-1], "seed")
    caption = f"Mean and standard deviation over {span}." if seeds[-1] > 1 else "One seed."
    caption += " " + stated_classes(grid.results)
    return Table(grid_title(grid, metric), caption, "method", grid_columns(grid), apart(lines))


def difference_tables(grid: Grid, metric: str) -> Iterator[Table]:
    def build_entries(configuration: Configuration) -> list[Entry]:
        entries = [with_interval(each, signed=True) for each in grid_line(grid, configuration, metric, "difference")]
        same_solver = all(result.same_solver for result in grid.lines[configuration].values())
        return entries if same_solver else [entry._replace(strong=False) for entry in entries]

    lines = {
        one: build_entries(one)
        for one, line in grid.lines.items()
        if any(result.difference for result in line.values())
    }
    if not lines:
        return
    caption = f"In points, on the same features, sources and clips, with a paired {LEVEL}% interval."
    if sum(one.method == BASELINE for one in grid.lines) > 1:
        baselines = {one: sorted({result.baseline or "" for result in grid.lines[one].values()}) for one in lines}
        pairs = (f"{one.label} less {name}" for one, names in baselines.items() for name in names if name)
        caption += f" Compared: {'; '.join(pairs)}."
    title = f"Difference in {METRICS[metric]} from {BASELINE}"
    yield Table(title, caption, "method", grid_columns(grid), apart(lines))


def published_tables(summary: Summary) -> Iterator[Table]:
    for paper, results in matching(summary.scored):
        figures = {result.cell.scenario: paper.figures(result.cell.published_name) for result in results}
        columns = sorted(figures)
        ours = {result.cell.configuration: [ABSENT] * len(columns) for result in results}
        for result in results:
            accuracy = with_deviation(result.scores["accuracy"])
            ours[result.cell.configuration][columns.index(result.cell.scenario)] = accuracy
        theirs = [
            Line(method, [Entry(f"{figures[at][method]:.2f}") if method in figures[at] else ABSENT for at in columns])
            for method in paper.accuracy
            if any(method in column for column in figures.values())
        ]
        caption = f"Published figures are accuracy, not UAR. Their setting: {paper.setting}."
        if reduced := sorted({result.cell.scenario for result in results if result.reduced}):
            caption += f" Not like for like in {', '.join(reduced)}, where sources were missing here."
        sections = [Section(heading or "This report", lines) for heading, lines in apart(ours)]
        sections.append(Section("Published", theirs))
        yield Table(f"Accuracy (%) beside {paper.name}", caption, "method", columns, sections)
