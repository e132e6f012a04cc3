"""Every table of a report, built once for all formats."""

from collections.abc import Callable, Iterator, Sequence
from statistics import median

from sertool.phrases import capitalized, counted
from sertool.report.classes import stated_classes
from sertool.report.comparisons import difference_tables, grid_columns, published_tables, score_table
from sertool.report.group_tables import group_tables
from sertool.report.layout import ABSENT, Depth, Entry, Line, Section, Table, percent, whole, with_interval
from sertool.report.rating_tables import rating_tables
from sertool.report.results import KEPT, GroupScore, Result
from sertool.report.summary import Summary
from sertool.report.suspects import suspect_table
from sertool.scoring.intervals import LEVEL
from sertool.scoring.metrics import METRICS

_MOST_SPEAKERS = 30


def tables(summary: Summary) -> list[Table]:
    if not summary.results:
        return []
    scored, found = summary.scored, []
    if len(scored) == 1:
        found.append(_single_scores(scored[0]))
    elif scored:
        for grid in summary.grids:
            found += [score_table(grid, summary.metric), *difference_tables(grid, summary.metric)]
    found += [*rating_tables(summary), *group_tables(summary), *published_tables(summary)]
    if len(scored) > 1:
        found += [_all_scores(summary), _recalls(scored), *_voices(scored), *_surest_of_all(scored)]
    for result in scored:
        found += [confusion_table(result), *_surest(result), *_groups(result)]
    if unscored := [result for result in summary.results if not (result.scores or result.ratings)]:
        found.append(_predictions(unscored))
    if summary.suspects:
        found.append(suspect_table(summary.suspects))
    return found


def _by_scenario(results: Sequence[Result], entries: Callable[[Result], list[Entry]]) -> list[Section]:
    sections: dict[str, list[Line]] = {}
    for result in results:
        sections.setdefault(result.cell.place, []).append(Line(result.cell.configuration.label, entries(result)))
    return [Section(*section) for section in sorted(sections.items())]


def _single_scores(result: Result) -> Table:
    lines = [
        Line(capitalized(name), [with_interval(result.scores[metric])._replace(strong=metric == "uar")])
        for metric, name in METRICS.items()
    ]
    columns = [f"% [{LEVEL}% interval]"]
    if result.commonest:
        emotion, uar, accuracy = result.commonest
        lines += [
            Line(f'UAR of always "{emotion}"', [percent(uar)]),
            Line(f'Accuracy of always "{emotion}"', [percent(accuracy)]),
        ]
    if result.calibration_error is not None:
        lines.append(Line("Expected calibration error", [percent(result.calibration_error)]))
    caption = counted(result.counts["scored"], "clip")
    caption += f" of {counted(len(result.speakers), 'speaker')}." if result.speakers else "."
    if result.cell.task.sources:
        caption += f" Trained on {', '.join(result.cell.task.sources)}"
        caption += f" with {features}." if (features := result.cell.configuration.fields["features"]) else "."
    if len(result.seeds) > 1:
        caption += f" Mean and standard deviation over {len(result.seeds)} seeds."
        columns.append("deviation")
        deviations = [estimate.deviation for estimate in result.scores.values()]
        for index, line in enumerate(lines):
            line.entries.append(percent(deviations[index]) if index < len(deviations) else ABSENT)
    caption += f" The interval resamples {result.resampled}. {stated_classes([result])}"
    return Table("Scores", caption, "", columns, [Section("", lines)], subject=result.cell.subject)


def _all_scores(summary: Summary) -> Table:
    def entries(result: Result) -> list[Entry]:
        others = result.scores["accuracy"].value, result.scores["f1"].value
        rest = *others, result.commonest and result.commonest[2], result.calibration_error
        return [with_interval(result.scores["uar"]), *map(percent, rest), whole(result.counts["scored"])]

    caption = (
        f"The {LEVEL}% interval resamples speakers unless a note says otherwise. Base is the accuracy of always "
        "answering the commonest class. ECE is the expected calibration error."
    )
    columns = ["UAR [interval]", "acc.", "F1", "base", "ECE", "clips"]
    sections = _by_scenario(summary.scored, entries)
    for grid in summary.grids:
        means = [
            Line(one.label, [with_interval(uar), percent(accuracy.value), percent(f1.value), *[ABSENT] * 3])
            for one, mean in grid.means.items()
            for uar, accuracy, f1 in [mean.scores.values()]
        ]
        protocol = f" ({grid.protocol} protocol)" if grid.protocol and len(summary.grids) > 1 else ""
        sections += [Section(f"{grid_columns(grid)[-1]} over targets{protocol}", means)] if means else []
    return Table("All scores (%)", caption, "method", columns, sections)


def _shaded(value: float | None) -> Entry:
    return ABSENT if value is None else percent(value)._replace(shade=value / 100)


def _recalls(results: Sequence[Result]) -> Table:
    classes = sorted({name for result in results for name in result.recall})
    sections = _by_scenario(results, lambda result: [_shaded(result.recall.get(name)) for name in classes])
    caption = "The share of each emotion's clips that were recognised."
    return Table("Recall by class (%)", caption, "method", classes, sections, Depth.BREAKDOWN)


def _voices(results: Sequence[Result]) -> Iterator[Table]:
    genders = sorted({name for result in results for name in result.genders})

    def entries(result: Result) -> list[Entry]:
        speakers = [score.uar for score in result.speakers.values()]
        return [
            *(percent(result.genders[name].uar) if name in result.genders else ABSENT for name in genders),
            *(percent(pick(speakers)) if speakers else ABSENT for pick in (min, median, max)),
            whole(len(speakers)),
        ]

    if genders or any(result.speakers for result in results):
        columns = [*genders, "lowest", "median", "highest", "speakers"]
        caption = "Lowest, median and highest are over single speakers."
        sections = _by_scenario(results, entries)
        yield Table("UAR (%) by gender and speaker", caption, "method", columns, sections, Depth.BREAKDOWN)


def _surest_of_all(results: Sequence[Result]) -> Iterator[Table]:
    if sure := [result for result in results if result.surest]:
        sections = _by_scenario(sure, lambda result: [percent(each.accuracy) for each in result.surest])
        caption = "Each column keeps that share of the clips, and sets the least sure aside."
        columns = [f"{wanted}%" for wanted in KEPT]
        yield Table("Accuracy (%) on the surest clips", caption, "method", columns, sections, Depth.BREAKDOWN)


def _surest(result: Result) -> Iterator[Table]:
    lines = [
        # Rounded down, so that a user who copies the threshold keeps all these clips.
        Line(f"{each.kept:.0f}%", [Entry(f"{each.threshold:.6f}"[:-3]), percent(each.accuracy), percent(each.uar)])
        for each in {each.kept: each for each in result.surest}.values()
    ]
    if lines:
        caption = "The least sure clips are set aside: those whose prediction has a probability under the threshold."
        columns, sections = ["threshold", "accuracy %", "UAR %"], [Section("", lines)]
        yield Table("The surest clips", caption, "kept", columns, sections, Depth.SINGLE_RESULT, result.cell.subject)


def confusion_table(result: Result) -> Table:
    lines = [
        Line(
            truth,
            [
                Entry(str(count), strong=answer == truth, shade=count / sum(counts))
                for answer, count in zip(result.classes, counts, strict=True)
            ]
            + [percent(result.recall[truth])],
        )
        for truth, counts in zip(result.classes, result.confusion, strict=True)
        if truth in result.recall
    ]
    caption = "Clips by their true emotion (down) and the prediction (across)"
    caption += f", summed over {len(result.seeds)} seeds." if len(result.seeds) > 1 else "."
    columns = [*result.classes, "recall %"]
    return Table("Confusion", caption, "truth", columns, [Section("", lines)], Depth.SINGLE_RESULT, result.cell.subject)


def _groups(result: Result) -> Iterator[Table]:
    def lines(scores: Sequence[tuple[str, GroupScore]]) -> list[Line]:
        return [Line(name, [whole(one.clips), percent(one.uar), percent(one.accuracy)]) for name, one in scores]

    speakers = sorted(result.speakers.items(), key=lambda item: item[1].uar)
    sections = [Section("Gender", lines([*result.genders.items()]))]
    caption = ""
    if len(speakers) > _MOST_SPEAKERS:
        sections += [Section("Lowest speakers", lines(speakers[:10])), Section("Highest", lines(speakers[-10:]))]
        caption = f"The JSON report has all {len(speakers):,} speakers."
    else:
        sections.append(Section("Speaker", lines(speakers)))
    if sections := [section for section in sections if section.lines]:
        columns = ["clips", "UAR %", "accuracy %"]
        yield Table("By voice", caption, "", columns, sections, Depth.SINGLE_RESULT, result.cell.subject)


def _predictions(results: Sequence[Result]) -> Table:
    classes = sorted({name for result in results for name in result.predictions})

    def entries(result: Result) -> list[Entry]:
        return [whole(result.predictions.get(name, 0)) for name in classes] + [whole(result.counts["failed"])]

    caption = "These clips have no label among the model's classes, so there is nothing to score."
    return Table("Counts of predictions", caption, "method", [*classes, "failed"], _by_scenario(results, entries))
