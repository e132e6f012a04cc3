"""`--since`: keeps the rows of recent recordings."""

import re
from datetime import date, datetime, timedelta

from sertool.errors import UsageError
from sertool.formats.jsonlines import Row
from sertool.formats.prediction_extras import get_recording_date
from sertool.phrases import counted

_AGE_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


class DateFilter:
    def __init__(self, since: str | date) -> None:
        """`since` is an ISO 8601 date or time, in local time unless it has an offset, or an age such as 7d."""
        try:
            if age := re.fullmatch(r"(\d+)([hdw])", str(since)):
                self.since = (datetime.now() - timedelta(**{_AGE_UNITS[age[2]]: int(age[1])})).astimezone()
            else:
                parsed = datetime.fromisoformat(str(since))
                self.since = parsed if parsed.tzinfo else parsed.astimezone()
        except ValueError, OverflowError:
            expected = "a date such as 2026-03-01 or 2026-03-01T09:00, or an age such as 12h, 7d or 2w"
            raise UsageError(f"--since {since}: expected {expected}") from None
        self._undated_paths: set[str] = set()

    def includes_row(self, row: Row) -> bool:
        """A failure without a date is kept, since its cause may be that the file is missing."""
        if recording_date := get_recording_date(row.get("modified"), row.get("path")):
            return recording_date >= self.since
        if not row.get("error"):
            self._undated_paths.add(str(row.get("path") or row.get("id")))
        return bool(row.get("error"))

    def format_note(self) -> str:
        note = f"Only recordings since {self.since:%Y-%m-%d %H:%M %z} are shown."
        if self._undated_paths:
            note += f" Left out: {counted(len(self._undated_paths), 'missing file')} without a date."
        return note
