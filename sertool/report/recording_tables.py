"""The tables of unlabelled recordings."""

from collections.abc import Callable, Iterator, Sequence

from sertool.report.layout import ABSENT, Entry, Line, Section, Table
from sertool.report.recordings import Recording, Recordings
from sertool.report.text import clock, format_speaker, short_paths

MOST_LINES = 5000


def remark(line: Recording) -> str:
    return ", ".join(["failed"] * bool(line.error) + ["no speech"] * line.no_speech + ["cut off"] * line.cut_off)


def recording_tables(recordings: Recordings, details: bool) -> Iterator[Table]:
    lines = list(recordings.lines(None if details else MOST_LINES))
    folder, names = short_paths([line.path for line in lines])
    heard = [name for name in recordings.classes if name == recordings.sort or any(name in one.peaks for one in lines)]
    heard.sort(key=lambda name: name != recordings.sort)
    several_runs = len({line.run for line in lines}) > 1

    def sections(chosen: Sequence[Recording], entries: Callable[[Recording], list[Entry]]) -> list[Section]:
        by_run: dict[str, list[Line]] = {}
        for line in chosen:
            name = f"{names[line.path]} {format_speaker(line.speaker, line.channel)}".rstrip()
            by_run.setdefault(line.run, []).append(
                Line(name + f" ({remark(line)})" * bool(remark(line)), entries(line))
            )
        return [Section(run * several_runs, members) for run, members in by_run.items()]

    def shares(line: Recording) -> list[Entry]:
        ratings = (
            Entry(f"{line.ratings[name]:z.2f}") if name in line.ratings else ABSENT for name in recordings.ratings
        )
        speech = ABSENT if line.speech is None else Entry(clock(line.speech + 0.5))
        return [speech, *(_share(line.shares.get(name)) for name in heard), *ratings]

    def peaks(line: Recording) -> list[Entry]:
        return [Entry(clock(line.peaks[name].start)) if name in line.peaks else ABSENT for name in heard]

    caption = "Speech is in minutes and seconds." + " Each emotion has its share of that time, in percent." * bool(
        heard
    )
    caption += " Ratings are means." * bool(recordings.ratings)
    caption += f" The most {recordings.sort} comes first." * bool(recordings.sort)
    caption += f" The files are in {folder}." * bool(folder)
    caption += f" Predicted by {lines[0].run}." * (not several_runs)
    if len(lines) < len(recordings):
        caption += (
            f" These are the first {len(lines):,} lines of {len(recordings):,}; CSV, JSON and --details have all."
        )
    yield Table("Recordings", caption, "file", ["speech", *heard, *recordings.ratings], sections(lines, shares))
    if heard and (long := [line for line in lines if line.utterances > 1]):
        caption = "Where the surest utterance of each emotion starts, counted from the start of the file."
        yield Table("When each emotion peaks", caption, "file", heard, sections(long, peaks))


def _share(percent: float | None) -> Entry:
    if percent is None:
        return ABSENT
    # One angry minute in ten hours is not none.
    return Entry(f"{percent:.1g}" if 0.01 <= percent < 0.95 else f"{percent:.0f}", shade=percent / 100)
