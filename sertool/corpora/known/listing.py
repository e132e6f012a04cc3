"""The table that `fetch --list` prints."""

from sertool.corpora.cached_folders import cached_path
from sertool.corpora.catalogue import ASK_FOR_TABLE, CORPORA, DEMO_NAMES
from sertool.corpora.known.demo import DEMO_CLIPS, demo_folder_name
from sertool.formats.emotions import THESIS_EMOTIONS


def _here(folder: str) -> str:
    return "yes" if cached_path(folder).is_dir() else "no"


def list_corpora() -> list[str]:
    """Aligned plain lines, one for each corpus, so that grep works on them."""
    rows = [("name", "language", "clips", "size", "access", "here", "licence", "emotions")]
    for corpus in CORPORA.values():
        size = f"{corpus.megabytes} MB" if corpus.megabytes else "-"
        access = ("--from", "-") if corpus.ask_at else ("download", _here(corpus.name))
        emotions = ",".join(corpus.emotions) or ("assumed neutral" if corpus.assumed_neutral else "none")
        rows.append(
            (
                corpus.name,
                corpus.language or "several",
                str(corpus.turn_count or corpus.clips),
                size,
                *access,
                corpus.licence,
                emotions,
            )
        )
    rows += [(name, "zh", "-", "-", "--from", "-", "own agreement", "from your table") for name in ASK_FOR_TABLE]
    for name in DEMO_NAMES:
        here = _here(demo_folder_name(name))
        rows.append((name, "-", str(DEMO_CLIPS), "-", "synthetic", here, "-", ",".join(THESIS_EMOTIONS)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() + "\n" for row in rows]
