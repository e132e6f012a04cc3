"""Everything that a report says, before it is laid out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sertool.errors import SertoolError
from sertool.formats.jsonlines import Row, is_empty_file
from sertool.formats.prediction_extras import Curve, Map
from sertool.formats.prediction_table import RUN_DEFAULTS, read_predictions
from sertool.progress import log
from sertool.report.cells import cells_of
from sertool.report.classes import same_classes
from sertool.report.configurations import Configuration, share_solver
from sertool.report.date_filter import DateFilter
from sertool.report.estimates import Estimate, mean_over_targets
from sertool.report.failures import Failure, FailureCollector
from sertool.report.groups import Grouping
from sertool.report.ratings import RatingPairs
from sertool.report.recordings import Recordings
from sertool.report.results import Result, ResultMaker
from sertool.report.speech import Speech
from sertool.report.suspects import Doubts, Suspect

BASELINE = "erm"


@dataclass
class Mean:
    """One configuration over all the scenarios of its grid."""

    scores: dict[str, Estimate]
    difference: dict[str, Estimate]
    same_classes: bool


@dataclass
class Grid:
    """Configurations against scenarios, for one protocol."""

    protocol: str
    scenarios: list[str]
    lines: dict[Configuration, dict[str, Result]]
    means: dict[Configuration, Mean]

    @property
    def results(self) -> list[Result]:
        return [result for line in self.lines.values() for result in line.values()]


@dataclass
class Summary:
    results: list[Result]
    grids: list[Grid]  # of the results that have scores
    rating_grids: dict[str, list[Grid]]  # by rating
    metric: str  # the one that tables of methods against targets show
    curves: dict[int, Curve]  # by run
    maps: dict[int, Map]
    recordings: Recordings | None
    suspects: list[Suspect]
    failures: list[Failure]
    date_filter: DateFilter | None = None

    @property
    def scored(self) -> list[Result]:
        return [result for result in self.results if result.scores]

    @property
    def rated(self) -> list[Result]:
        return [result for result in self.results if result.ratings]

    @property
    def judged(self) -> list[Result]:
        """Those that had any labels or true ratings to be compared with."""
        return [result for result in self.results if result.scores or result.ratings]

    @property
    def headline(self) -> dict[str, Estimate]:
        """The scores of the only configuration, averaged over its scenarios. Empty if there are several."""
        return _headline(self.grids, lambda result: result.scores)

    @property
    def rating_headline(self) -> dict[str, Estimate]:
        """The same for the CCC of each rating."""
        found = (_headline(grids, partial(_concordance, name)) for name, grids in self.rating_grids.items())
        one_line = len({result.cell.configuration for result in self.judged}) == 1
        return {name: ccc for each in found for name, ccc in each.items()} if one_line else {}


def _headline(grids: Sequence[Grid], estimates: Callable[[Result], dict[str, Estimate]]) -> dict[str, Estimate]:
    if sum(len(grid.lines) for grid in grids) != 1:
        return {}
    (grid,) = grids
    if len(grid.results) == 1:
        return estimates(grid.results[0])
    return next((mean.scores for mean in grid.means.values()), {})


def summarize(
    sources: Sequence[Path],
    rows: Iterable[Row] | None = None,
    *,
    describe_solver: Callable[[Row], str | None],
    metric: str = "uar",
    sort: str | None = None,
    by: Sequence[str] = (),
    suspects: int | None = None,
    date_filter: DateFilter | None = None,
) -> Summary:
    """An empty file is what `predict --update` writes for an empty inbox. An empty pipe is an error."""
    if empty_files := [source for source in sources if is_empty_file(source)]:
        log.info("%s: no rows", ", ".join(map(str, empty_files)))
        if not (sources := [source for source in sources if source not in empty_files]):
            return Summary([], [], {}, metric, {}, {}, None, [], [])
    failures = FailureCollector()
    speech, pairs, doubts, groupings = Speech(), RatingPairs(), Doubts(), [*map(Grouping, by)]
    gatherers = [speech.add, pairs.add, *(grouping.add for grouping in groupings), *[doubts.add] * bool(suspects)]
    table = read_predictions(
        sources, rows, [*gatherers, failures.add], date_filter.includes_row if date_filter else None
    )
    if not len(table.origin):
        return Summary([], [], {}, metric, {}, {}, None, [], [], date_filter)
    if sort is not None and not speech.paths:
        raise SertoolError(f"--sort {sort}: sorts unlabelled recordings, and these rows have none")
    maker, cells = ResultMaker(table, pairs.columns(table)), cells_of(table)
    results = [*map(maker.result, cells)]
    for cell, result in zip(cells, results, strict=True):
        cell.configuration.synthetic |= result.synthetic
        cell.configuration.solver = describe_solver(table.runs[cell.configuration.runs[0]])
        for grouping in groupings:
            parts = grouping.split(table.origin[cell.rows])
            groups = {name: maker.result(replace(cell, rows=cell.rows[places])) for name, places in parts}
            result.groups[grouping.field] = groups
    _compare(results, maker)
    ratings = sorted({name for result in results for name in result.ratings})
    return Summary(
        results,
        _grids(results, lambda result: result.scores),
        {name: _grids(results, partial(_concordance, name)) for name in ratings},
        metric,
        table.curves,
        table.maps,
        (Recordings(speech, table, cells, sort) or None) if speech.paths else None,
        doubts.suspects(table, suspects) if suspects else [],
        failures.list_failures(table),
        date_filter,
    )


def _compare(results: Sequence[Result], maker: ResultMaker) -> None:
    """Give each result its difference from the best baseline that scored the same clips."""
    columns: dict[tuple[str, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.scores:
            columns[result.cell.configuration.protocol, result.cell.scenario].append(result)
    for column in columns.values():
        for result in column:
            for baseline in _baselines(result, column):
                if difference := maker.difference(result, baseline):
                    result.baseline, result.difference = baseline.cell.configuration.label, difference
                    result.same_solver = share_solver([result.cell.configuration, baseline.cell.configuration])
                    break


def _baselines(result: Result, column: Sequence[Result]) -> list[Result]:
    """The erm runs with the same features and sources, the most alike first. A variant of erm gets the plainest."""
    ours = result.cell.configuration
    candidates = [
        other
        for other in column
        if other.cell.configuration.method == BASELINE
        and other.cell.configuration.fields["features"] == ours.fields["features"]
        and other.cell.task[:2] == result.cell.task[:2]
    ]
    if ours.method == BASELINE:
        return [plainest for plainest in candidates[:1] if plainest is not result]
    # Using target audio is what an adaptation method adds, so its baseline should not.
    plain = ("used_target_audio", "used_target_labels", "oracle", "settings")
    wanted = ours.fields | {name: RUN_DEFAULTS[name] for name in plain}

    def rank_baseline(other: Result) -> tuple[bool, int, bool, int]:
        theirs = other.cell.configuration
        distance_without_settings = theirs.distance(wanted | {"settings": theirs.fields["settings"]})
        solver_differs = not share_solver([ours, theirs])
        return _training(other) != _training(result), distance_without_settings, solver_differs, theirs.distance(wanted)

    return sorted(candidates, key=rank_baseline)


def _training(result: Result) -> set[str | None]:
    return {run["training_clips"] for run in result.runs.values()}


def _grids(results: Sequence[Result], estimates: Callable[[Result], dict[str, Estimate]]) -> list[Grid]:
    """One for each protocol, of the results that have any `estimates`."""
    protocols: dict[str, dict[Configuration, dict[str, Result]]] = defaultdict(dict)
    for result in filter(estimates, results):
        configuration = result.cell.configuration
        protocols[configuration.protocol].setdefault(configuration, {})[result.cell.scenario] = result
    grids = []
    for protocol, lines in sorted(protocols.items()):
        scenarios = sorted({scenario for line in lines.values() for scenario in line})
        # Several models on one target are rivals, not parts of one result.
        whole = (
            one
            for one, line in lines.items()
            if sum(not each.cell.split for each in line.values()) == len(scenarios) > 1
        )
        grids.append(Grid(protocol, scenarios, lines, {one: _mean([*lines[one].values()], estimates) for one in whole}))
    return grids


def _concordance(name: str, result: Result) -> dict[str, Estimate]:
    return {name: result.ratings[name].ccc} if name in result.ratings else {}


def _mean(line: Sequence[Result], estimates: Callable[[Result], dict[str, Estimate]]) -> Mean:
    corpora = [corpus for result in line for corpus in result.corpora]
    independent = len(set(corpora)) == len(corpora)

    def mean(targets: list[dict[str, Estimate]]) -> dict[str, Estimate]:
        return {name: mean_over_targets([target[name] for target in targets], independent) for name in targets[0]}

    one_baseline = len({result.baseline for result in line}) == 1
    difference = mean([result.difference for result in line]) if one_baseline else {}
    return Mean(mean([*map(estimates, line)]), difference, same_classes(line))
