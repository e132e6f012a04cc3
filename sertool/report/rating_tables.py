"""The tables of ratings."""

from collections.abc import Iterator

from sertool.report.comparisons import apart, protocol_words
from sertool.report.estimates import Estimate
from sertool.report.layout import ABSENT, Entry, Line, Section, Table, whole, with_interval
from sertool.report.ratings import Agreement
from sertool.report.results import Result
from sertool.report.summary import Grid, Summary
from sertool.scoring.intervals import LEVEL

AGREEMENT_COLUMNS = ["CCC [interval]", "clips", "speakers"]
_MEANING = (
    "CCC is the concordance of predicted and true ratings: 1 is perfect, and 0 is no better than a constant. "
    f"The {LEVEL}% interval resamples speakers unless a note says otherwise."
)


def ccc_entry(estimate: Estimate | None) -> Entry:
    return with_interval(estimate, decimals=3)


def agreement_entries(one: Agreement) -> list[Entry]:
    return [ccc_entry(one.ccc), whole(one.clips), whole(one.speakers)]


def rating_tables(summary: Summary) -> Iterator[Table]:
    if len(rated := summary.rated) == 1:
        yield _single(rated[0])
    else:
        yield from (_grid(grid, name) for name, grids in summary.rating_grids.items() for grid in grids)


def _single(result: Result) -> Table:
    lines = [Line(name, agreement_entries(one)) for name, one in result.ratings.items()]
    return Table("Ratings", _MEANING, "", AGREEMENT_COLUMNS, [Section("", lines)], subject=result.cell.subject)


def _grid(grid: Grid, name: str) -> Table:
    lines = {}
    for one, line in grid.lines.items():
        lines[one] = [ccc_entry(line[at].ratings[name].ccc) if at in line else ABSENT for at in grid.scenarios]
        if grid.means:
            lines[one].append(ccc_entry(grid.means[one].scores[name]) if one in grid.means else ABSENT)
    columns = grid.scenarios + ["mean"] * bool(grid.means)
    return Table(f"CCC of {name} {protocol_words(grid)}", _MEANING, "method", columns, apart(lines))
