"""Input that is still arriving on stdin: a worker's requests, and the audio of `--stream`."""

import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from sertool.errors import SertoolError
from sertool.formats.field_values import usual_spellings
from sertool.formats.jsonlines import STDIN, read_rows
from sertool.formats.manifest import Clip, parse_clip
from sertool.formats.versions import MANIFEST, check_row_format
from sertool.inference.inputs import build_failed_input
from sertool.inference.pipeline import AudioInput


def read_requests() -> Iterator[Clip | AudioInput]:
    """The rows of a manifest, each as it arrives. An invalid one fails alone, and keeps its own id and path."""
    spellings_by_corpus: dict[str, dict[str, str]] = {}
    for _, line_number, row in read_rows([STDIN], invalid_row={}):
        location = f"stdin:{line_number}"
        try:
            if not row:
                raise ValueError("not a JSON object with fields, in UTF-8; expected one on each line")
            check_row_format(row, MANIFEST, location)
            clip = parse_clip(row, Path())
        except (ValueError, SertoolError) as error:
            request_id, path = (location if row.get(name) in (None, "") else str(row[name]) for name in ("id", "path"))
            yield build_failed_input(Clip(request_id, path), str(error).removeprefix(f"{location}: "))
            continue
        spellings = spellings_by_corpus.setdefault(clip.corpus, {})
        if clip.speaker and clip.speaker not in spellings:
            spellings[clip.speaker] = usual_spellings([*spellings, clip.speaker])[clip.speaker]
        yield replace(clip, speaker=spellings.get(clip.speaker or ""))


@contextmanager
def open_audio_stream() -> Iterator[Any]:
    """A file that returns what has arrived. SIGINT or SIGTERM ends it, so that every row is written before the exit."""
    wakeup_reader, wakeup_writer = os.pipe()
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    received: list[int] = []

    def end_stream(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, handlers[signal.Signals(number)])  # a second signal stops at once
        os.write(wakeup_writer, b"\0")

    def read(size: int) -> bytes:
        return b"" if wakeup_reader in select.select([0, wakeup_reader], [], [])[0] else os.read(0, size)

    for number, handler in handlers.items():
        if handler != signal.SIG_IGN:
            signal.signal(number, end_stream)
    try:
        yield SimpleNamespace(read=read)
    except SertoolError as error:
        if not (received and str(error).startswith("stdin")):  # a signal before the header is not bad input
            raise
    if received:
        sys.exit(128 + received[0])
