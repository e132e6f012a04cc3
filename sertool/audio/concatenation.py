"""Concatenated WAV and FLAC files, and chained Ogg: one file with several headers."""

import os
import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from tempfile import TemporaryFile
from typing import BinaryIO

# By magic number. The group captures the codec, the sample rate and the channel count.
# Multiplexed Ogg streams have consecutive first pages, which match as one header.
_HEADER_PATTERNS = {
    b"RIFF": rb"RIFF....WAVE.{0,1000}?fmt ....(.{16})",
    b"fLaC": rb"fLaC[\0\x80]\0\0\x22.{10}(....)",
    b"OggS": rb"OggS\0\x02.{22}(OpusHead..|\x7fFLAC.{26}|.{16})(?:.{0,80}?OggS\0\x02)*",
}
_READ_BYTES, _MAX_HEADER_BYTES = 1 << 20, 2048


def find_headers(file: BinaryIO, pattern: bytes | None = None) -> list[tuple[int, bytes]]:
    """The byte offset and the audio format of each header. By default, the file's magic number selects `pattern`."""
    file.seek(0)
    pattern, headers, header_end = pattern or _HEADER_PATTERNS.get(file.read(4)), [], 0
    for offset in range(0, file.seek(0, os.SEEK_END) if pattern else 0, _READ_BYTES):
        file.seek(offset)
        for match in re.finditer(pattern or b"", file.read(_READ_BYTES + _MAX_HEADER_BYTES), re.DOTALL):
            if header_end <= offset + match.start() < offset + _READ_BYTES:
                headers.append((offset + match.start(), match[1]))
                header_end = offset + match.end()
    return headers


def split_at_format_changes(file: BinaryIO) -> Iterator[BinaryIO]:
    """FFmpeg reads across a repeated header only if the format stays the same, so other parts become separate files."""
    offsets = [next(headers)[0] for _, headers in groupby(find_headers(file), key=lambda header: header[1])]
    if len(offsets) < 2:
        file.seek(0)
        yield file
        return
    for start, end in pairwise([0, *offsets[1:], file.seek(0, os.SEEK_END)]):
        with TemporaryFile() as part:
            file.seek(start)
            part.writelines(file.read(min(_READ_BYTES, end - offset)) for offset in range(start, end, _READ_BYTES))
            part.seek(0)
            yield part
