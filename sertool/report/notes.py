"""What a reader must know before quoting a figure."""

from collections import defaultdict
from collections.abc import Iterator

from sertool.phrases import counted, some
from sertool.report.configurations import Access, share_solver
from sertool.report.results import Result
from sertool.report.summary import Summary
from sertool.scoring.intervals import FEWEST_SPEAKERS

_UNSCORED = {
    "other_class": "outside the model's classes ({others}), predicted but not scored",
    "unlabelled": "without a label, predicted but not scored",
    "failed": "failed, with no prediction",
}


def notes(summary: Summary) -> list[str]:
    configurations = {result.cell.configuration for result in summary.results}
    found = [summary.date_filter.format_note()] if summary.date_filter else []
    if not (summary.results or found):
        found.append("No recordings: the predictions file is empty.")
    if any("[target audio]" in one.marks for one in configurations):
        found.append("[target audio] used unlabelled audio of the target; compare it only with runs that did too.")
    if any(one.access == Access.LABELS for one in configurations):
        found.append(
            "[target labels] learned from labelled clips of the target; compare it only with runs that did too."
        )
    if any(one.access == Access.ORACLE for one in configurations):
        found.append("[oracle] had its settings chosen by the target's own score, so it overstates what a user gets.")
    if any(one.set_apart for one in configurations):
        found.append(
            "Lines that show training_clips or model were set up alike but trained differently, so they are not "
            "pooled. `train --name` gives a line a name."
        )
    for grid in summary.grids:
        if mixed := [one.label for one, mean in grid.means.items() if not mean.same_classes]:
            found.append(f"The mean of {'; '.join(mixed)} is over targets with different classes.")
    if any(one.fields["include_seen"] for one in configurations):
        found.append("[seen] includes speakers or audio that the model trained on, so it is no test of new speech.")
    if any(one.synthetic for one in configurations):
        found.append("[synthetic] was trained or scored on generated audio, and says nothing about real speech.")

    found += _build_solver_notes(summary)

    columns: dict[str, list[Result]] = defaultdict(list)
    for result in summary.results:
        columns[result.cell.place].append(result)
    scenarios_of: dict[str, list[str]] = defaultdict(list)
    for scenario, column in sorted(columns.items()):
        for remark in _column_remarks(column):
            scenarios_of[remark].append(scenario)
    found += [f"{', '.join(scenarios)}: {remark}." for remark, scenarios in scenarios_of.items()]
    return found


def _build_solver_notes(summary: Summary) -> Iterator[str]:
    for grid in summary.grids:
        if share_solver(grid.lines):
            continue
        labels_by_solver: dict[str, list[str]] = defaultdict(list)
        for configuration in grid.lines:
            if configuration.solver:
                labels_by_solver[configuration.solver].append(configuration.label)
        solvers = "; ".join(f"{', '.join(labels)}: {solver}" for solver, labels in labels_by_solver.items())
        yield (
            f"The solver or training budget differs ({solvers}). "
            "A difference between such methods includes that of their solvers, and is not bold."
        )


def _column_remarks(column: list[Result]) -> Iterator[str]:
    labels_of: dict[str, list[str]] = defaultdict(list)
    for result in column:
        for remark in _remarks(result):
            labels_of[remark].append(result.cell.configuration.label)
    for remark, labels in labels_of.items():
        yield remark if len(labels) == len(column) else f"{remark} ({'; '.join(labels)})"
    tasks = [result.cell.task for result in column]
    if len({task.sources for task in tasks}) > 1:
        yield "the methods were trained on different sources"
    if len({task.classes for task in tasks if task.classes}) > 1:
        yield "the methods chose among different classes"


def _remarks(result: Result) -> Iterator[str]:
    if result.reduced:
        yield f"reduced, trained without {' and '.join(result.reduced)}; not like for like with published figures"
    if result.left_out:
        yield f"{counted(result.left_out, 'clip')} left out, because the model had heard their speaker or audio"
    others = some(result.other_classes, 6)
    # A result with nothing to compare has a table of its own, which counts its clips.
    unsaid = _UNSCORED if result.scores else ["other_class", *["failed"] * bool(result.ratings)]
    for kind, what in _UNSCORED.items():
        if result.counts[kind] and kind in unsaid:
            yield f"{counted(result.counts[kind], 'clip')} {what.format(others=others)}"
    if result.counts["no_speech"] and result.scores:
        yield f"no speech was found in {counted(result.counts['no_speech'], 'clip')}; a labelled one counts as wrong"
    if unrated := max((one.unrated for one in result.ratings.values()), default=0):
        yield f"CCC leaves out {counted(unrated, 'rated clip')} with no predicted rating"
    if "clips" in (result.resampled, *(one.resampled for one in result.ratings.values())):
        yield (
            f"fewer than {FEWEST_SPEAKERS} known speakers, so the interval resamples clips "
            "and is too narrow to speak for other voices"
        )
    if len({(run["seed"], run["fold"]) for run in result.runs.values()}) < len(result.runs):
        yield "several runs share a seed and fold, and their rows are pooled"
    if result.cell.task.adapted_to:
        yield f"adapted to {result.cell.task.adapted_to}, not to the corpus scored"
