"""The cells of a table: the rows of one configuration in one scenario."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sertool.formats.prediction_table import PredictionTable
from sertool.report.configurations import Configuration, configurations_of


class Task(NamedTuple):
    """What must agree before the scores of two runs on one target may be averaged."""

    sources: tuple[str, ...]
    classes: tuple[str, ...]
    adapted_to: str  # named only when it is not the corpus scored


@dataclass(eq=False)
class Cell:
    configuration: Configuration
    scenario: str
    published_name: str | None  # `run.scenario`, before anything was added to tell it apart
    task: Task
    rows: np.ndarray
    split: bool  # its target has other columns, for other tasks
    place: str  # the scenario, with its protocol in a report that has several

    @property
    def subject(self) -> str:
        return f"{self.configuration.label} on {self.place}"


def cells_of(table: PredictionTable) -> list[Cell]:
    """By configuration, then by scenario."""
    corpora = sorted({voice.corpus for voice in table.voices})
    numbers = {corpus: number for number, corpus in enumerate(corpora)}
    corpus_of_row = np.array([numbers[voice.corpus] for voice in table.voices])[table.voice]

    meetings: dict[tuple[str, Task], list[tuple[int, np.ndarray]]] = defaultdict(list)
    for rows in split_by(table.run.astype(np.int64) * len(corpora) + corpus_of_row):
        index, corpus = int(table.run[rows[0]]), corpora[corpus_of_row[rows[0]]]
        run = table.runs[index]
        elsewhere = run["used_target_audio"] and not run["scenario"] and run["target"] not in (None, corpus)
        choices = _classes(table, rows) or _classes(table, table.run == index)  # failed rows name no classes
        task = Task(tuple(run["sources"]), choices, run["target"] if elsewhere else "")
        meetings[run["scenario"] or corpus, task].append((index, rows))
    configurations = configurations_of(table.runs, ([run for run, _ in meeting] for meeting in meetings.values()))
    configuration_of = {run: configuration for configuration in configurations for run in configuration.runs}
    parts: dict[tuple[Configuration, str], dict[Task, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    for (target, task), meeting in meetings.items():
        for index, rows in meeting:
            parts[configuration_of[index], target][task].append(rows)

    # A column that one configuration splits is split for all, so that its cells stay comparable.
    varying: dict[tuple[str, str], set[str]] = defaultdict(set)
    for (configuration, target), tasks in parts.items():
        varying[configuration.protocol, target] |= {
            name for name in Task._fields if len({getattr(task, name) for task in tasks}) > 1
        }
    cells, protocols = [], {configuration.protocol for configuration in configurations}
    for (configuration, target), tasks in parts.items():
        for task, pieces in tasks.items():
            name = _scenario_name(target, task, varying[configuration.protocol, target])
            published_name = table.runs[table.run[pieces[0][0]]]["scenario"]
            place = (
                f"{name} ({configuration.protocol} protocol)" if configuration.protocol and len(protocols) > 1 else name
            )
            cells.append(Cell(configuration, name, published_name, task, np.concatenate(pieces), len(tasks) > 1, place))
    order = {configuration: index for index, configuration in enumerate(configurations)}
    return sorted(cells, key=lambda cell: (order[cell.configuration], cell.scenario))


def split_by(keys: np.ndarray) -> list[np.ndarray]:
    """The positions of each distinct key."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def _classes(table: PredictionTable, rows: np.ndarray) -> tuple[str, ...]:
    return tuple(sorted({name for index in np.unique(table.outcome[rows]) for name in table.outcomes[index].classes}))


def _scenario_name(target: str, task: Task, varying: set[str]) -> str:
    name = f"{'+'.join(task.sources) or '?'}>{target}" if "sources" in varying else target
    if "classes" in varying:
        name += f" ({', '.join(task.classes) or 'no scores'})"
    if "adapted_to" in varying and task.adapted_to:
        name += f" (adapted to {task.adapted_to})"
    return name
