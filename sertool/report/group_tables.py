"""The tables of `--by FIELD`."""

from collections.abc import Callable, Iterator

from sertool.phrases import capitalized
from sertool.report.classes import same_classes, stated_classes
from sertool.report.layout import ABSENT, Entry, Line, Section, Table, whole, with_interval
from sertool.report.rating_tables import AGREEMENT_COLUMNS, agreement_entries
from sertool.report.results import Result
from sertool.report.summary import Summary
from sertool.scoring.intervals import FEWEST_SPEAKERS, LEVEL
from sertool.scoring.metrics import METRICS

_INTERVALS = (
    f"The {LEVEL}% interval resamples speakers. With fewer than {FEWEST_SPEAKERS} it resamples clips, "
    "and is too narrow to speak for other voices."
)


def group_tables(summary: Summary) -> Iterator[Table]:
    for field in summary.results[0].groups:
        if summary.scored:
            yield _scores(summary.scored, field, summary.metric)
        yield from (_concordance(summary.rated, field, name) for name in summary.rating_grids)
        if not summary.judged:
            yield _predictions(summary.results, field)


def _sections(results: list[Result], field: str, entries: Callable[[Result], list[Entry]]) -> list[Section]:
    return [
        Section(result.cell.subject, [Line(name, entries(group)) for name, group in result.groups[field].items()])
        for result in results
    ]


def _scores(results: list[Result], field: str, metric: str) -> Table:
    def entries(group: Result) -> list[Entry]:
        return [with_interval(group.scores.get(metric)), whole(group.counts["scored"]), whole(group.speaker_count)]

    caption = f"{_INTERVALS} {stated_classes(results)}"
    if not all(same_classes([one for one in result.groups[field].values() if one.scores]) for result in results):
        caption += " The groups differ in which classes they have clips of, so they are not like for like."
    name = capitalized(METRICS[metric])
    columns = [f"{name} [interval]", "clips", "speakers"]
    return Table(f"{name} (%) by {field}", caption, field, columns, _sections(results, field, entries))


def _concordance(results: list[Result], field: str, name: str) -> Table:
    def entries(group: Result) -> list[Entry]:
        return agreement_entries(group.ratings[name]) if name in group.ratings else [ABSENT] * len(AGREEMENT_COLUMNS)

    sections = _sections([result for result in results if name in result.ratings], field, entries)
    return Table(f"CCC of {name} by {field}", _INTERVALS, field, AGREEMENT_COLUMNS, sections)


def _predictions(results: list[Result], field: str) -> Table:
    classes = sorted({name for result in results for name in result.predictions})

    def entries(group: Result) -> list[Entry]:
        return [*(whole(group.predictions.get(name, 0)) for name in classes), whole(group.counts["failed"])]

    title = f"Counts of predictions by {field}"
    return Table(title, "", field, [*classes, "failed"], _sections(results, field, entries))
