"""`--table NAME`: one table of a report."""

from collections.abc import Sequence

from sertool.errors import UsageError
from sertool.phrases import some
from sertool.report.layout import Table
from sertool.report.text import Slugs


def select_table(tables: Sequence[Table], name: str) -> Table:
    """`name` is a table's title or LaTeX label, or else the start of only one, or else a part of only one."""
    slugs = Slugs()
    tables_by_name = {slugs.of(table.full_title): table for table in tables}
    name = name.removeprefix("tab:")
    query = name if name in tables_by_name else Slugs().of(name)
    for is_match in (str.__eq__, str.startswith, str.__contains__):
        matches = [candidate for candidate in tables_by_name if is_match(candidate, query)]
        if len(matches) == 1 and query:
            return tables_by_name[matches[0]]
        if matches:
            raise UsageError(f"--table {name}: ambiguous; choose from: {some(matches, 30)}")
    raise UsageError(f"--table {name}: no such table; choose from: {some(list(tables_by_name), 30) or '(none)'}")
