"""Which classes a table's figures are about. Figures about different classes answer different questions."""

from collections import defaultdict
from collections.abc import Sequence

from sertool.report.results import Result


def same_classes(results: Sequence[Result]) -> bool:
    return len({_classes(result) for result in results}) == 1


def stated_classes(results: Sequence[Result]) -> str:
    """A sentence to go under a table of these results."""
    if same_classes(results):
        return f"Classes: {_classes(results[0])}."
    columns: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        columns[result.cell.place].append(result)
    holders: dict[str, list[str]] = defaultdict(list)
    for place, column in sorted(columns.items()):
        if same_classes(column):
            holders[_classes(column[0])].append(place)
        else:
            for result in column:
                holders[_classes(result)].append(result.cell.subject)
    return "The classes differ. " + " ".join(f"For {', '.join(who)}: {classes}." for classes, who in holders.items())


def _classes(result: Result) -> str:
    choices = result.cell.task.classes or tuple(result.recall)
    absent = [name for name in choices if name not in result.recall]
    return ", ".join(choices) + (f" (no clips of {', '.join(absent)})" if absent else "")
