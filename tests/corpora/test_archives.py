import io
import tarfile
import zipfile
from pathlib import Path

import pytest

from sertool.corpora import archives
from sertool.errors import SertoolError
from sertool.steps.fetch import fetch
from tests.corpora.material import LFS_POINTER, wav_bytes, zip_bytes

GOOD = {"AudioData/DC/a01.wav": wav_bytes(), "AudioData/JE/a01.wav": wav_bytes(level=2)}


def tar_bytes(members, kind=tarfile.REGTYPE):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.size, entry.linkname = kind, len(content), ".."
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


USABLE = {
    "plain.zip": zip_bytes(GOOD | {"__MACOSX/AudioData/KL/a01.wav": b"debris", "AudioData/": b""}),
    "windows.ZIP": zip_bytes({name.replace("/", "\\"): content for name, content in GOOD.items()}),
    "plain.tar.gz": tar_bytes({f"./{name}": content for name, content in GOOD.items()}),
}
REFUSED = {
    "parent.zip": (zip_bytes(GOOD | {"a/../../../x.wav": b"x"}), "outside its folder"),
    "backslash.zip": (zip_bytes({"..\\x.wav": b"x"}), "outside its folder"),
    "drive.zip": (zip_bytes({"C:\\x.wav": b"x"}), "outside its folder"),
    "parent.tgz": (tar_bytes({"../x.wav": b"x"}), "outside its folder"),
    "symlink.tgz": (tar_bytes({"up": b""}, tarfile.SYMTYPE), "a link"),
    "hardlink.tgz": (tar_bytes({"up": b""}, tarfile.LNKTYPE), "a link"),
    "twice.zip": (zip_bytes({"x.wav": b"1", "./x.wav": b"2"}), "overwrite"),
    "bomb.zip": (zip_bytes({"x.wav": bytes(2 << 20)}, zipfile.ZIP_DEFLATED), "unpacks to over 1 MiB"),
    "bomb.tgz": (tar_bytes({"x.wav": bytes(2 << 20)}), "unpacks to over 1 MiB"),
    "flipped.zip": (zip_bytes(GOOD).replace(b"WAVE", b"WAVF", 1), "damaged.*CRC"),
    "short.tgz": (tar_bytes(GOOD)[:-30], "damaged"),
    "page.zip": (b"<html>", "not an archive"),
    "page.tar": (b"<html>", "not an archive"),
    "pointer.zip": (LFS_POINTER, "Git LFS pointer"),
    "other.rar": (b"Rar!", "takes a folder, a zip or tar"),
}


@pytest.mark.parametrize("name", USABLE)
def test_archive_is_unpacked_once(tmp_path, name):
    (tmp_path / name).write_bytes(USABLE[name])
    clips = fetch(["savee"], tmp_path / name)
    assert [Path(clip.path).read_bytes() for clip in clips] == list(GOOD.values())
    Path(clips[0].path).write_bytes(b"kept")
    assert fetch(["savee"], tmp_path / name) == clips
    assert Path(clips[0].path).read_bytes() == b"kept"


def test_replaced_archive_is_unpacked_again(tmp_path):
    for members in (GOOD, GOOD | {"KL_n01.wav": wav_bytes()}):
        (tmp_path / "savee.zip").write_bytes(zip_bytes(members))
        assert len(fetch(["savee"], tmp_path)) == len(members)


@pytest.mark.parametrize("name", REFUSED)
def test_bad_archive_leaves_nothing(tmp_path, cache, monkeypatch, name):
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1 << 20)
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SertoolError, match=f"{name}: .*{message}") as failure:
        fetch(["savee"], tmp_path / name)
    assert "\n" not in str(failure.value)
    assert not list(cache.rglob("*.wav"))


def test_absolute_member_is_not_written(tmp_path):
    (tmp_path / "a.tgz").write_bytes(tar_bytes({str(tmp_path / "x.wav"): b"x"}))
    with pytest.raises(SertoolError, match="outside its folder"):
        fetch(["savee"], tmp_path / "a.tgz")
    assert not (tmp_path / "x.wav").exists()
