"""A table in a paper stands alone, so its caption names the features and the backbone."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from sertool.report.layout import Table
from sertool.report.results import Result


def add_model_caption(table: Table, results: Sequence[Result]) -> Table:
    """Where the table's lines differ in a field, each value is followed by the lines that have it."""
    configurations = dict.fromkeys(result.cell.configuration for result in _find_table_results(table, results))
    sentences = [table.caption]
    for field in ("features", "backbone"):
        labels_by_value = defaultdict(list)
        for configuration in configurations:
            labels_by_value[configuration.fields[field]].append(configuration.label)
        values = [
            value if len(labels_by_value) == 1 else f"{value} ({', '.join(dict.fromkeys(labels))})"
            for value, labels in labels_by_value.items()
            if value
        ]
        if values:
            sentences.append(f"{field.capitalize()}: {'; '.join(values)}.")
    return replace(table, caption=" ".join(sentences).strip())


def _find_table_results(table: Table, results: Sequence[Result]) -> list[Result]:
    """Those that the table names. A table of recordings names none, and shows the results without labels."""
    names = {table.subject, *(section.heading for section in table.sections)}
    names |= {line.name for section in table.sections for line in section.lines}
    named_results = [
        result
        for result in results
        if names & {result.cell.subject, result.cell.configuration.label, result.cell.configuration.marked_name}
    ]
    return named_results or [result for result in results if not (result.scores or result.ratings)]
