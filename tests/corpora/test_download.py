import hashlib
import json
import subprocess
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest

from sertool.corpora.catalogue import CORPORA
from sertool.corpora.known import transfer
from sertool.corpora.known.publishers import SOURCES
from sertool.errors import SertoolError, UsageError
from sertool.steps.fetch import fetch, list_corpora
from tests.corpora.material import LFS_POINTER, wav_bytes, zip_bytes
from tests.corpora.server import behave, cut, ignore_range, instead, status, web_page, wrong_range

CLIPS = {f"emodb/wav/03a01{code}a.wav": wav_bytes(8, level) for level, code in enumerate("WLEA")}
ARCHIVE = zip_bytes(CLIPS)
CORRUPT = ARCHIVE[:500] + b"!" + ARCHIVE[501:]
URDU = {f"URDU-Dataset-master/Angry/SM1_F1_A{number:03}.wav": wav_bytes() for number in range(400)}


def md5(content):
    return hashlib.md5(content).hexdigest()


@pytest.fixture
def expect(monkeypatch):
    """Shrinks a corpus to the size of a test's."""
    return lambda name, clips: monkeypatch.setitem(CORPORA, name, replace(CORPORA[name], clips=clips, unlisted=0))


@pytest.fixture
def emodb(mirror, monkeypatch, expect):
    remote = replace(SOURCES["emodb"][0], size=len(ARCHIVE), checksum=f"md5:{md5(ARCHIVE)}")
    monkeypatch.setitem(SOURCES, "emodb", [remote])
    expect("emodb", len(CLIPS))
    return lambda *faults: mirror.publish(remote.url, ARCHIVE, *faults)


def contents(name):
    return {Path(clip.path).name: Path(clip.path).read_bytes() for clip in fetch([name])}


def assert_emodb_is_correct():
    assert contents("emodb") == {Path(name).name: content for name, content in CLIPS.items()}


def is_here(name):
    return next(line for line in list_corpora() if line.startswith(name)).split("download")[1].split()[0] == "yes"


def test_second_call_uses_no_network_and_repeats_no_licence(emodb, mirror, caplog, cache):
    emodb()
    assert not is_here("emodb")
    assert_emodb_is_correct()
    assert_emodb_is_correct()
    assert is_here("emodb")
    assert len(mirror.requests) == 1
    assert caplog.text.count("Licence: CC BY 4.0. Please cite Burkhardt") == 1
    assert not list(cache.rglob("*.zip"))


SURVIVED = {
    "cut": [cut(200_000)],
    "cut with no stated length": [cut(200_000, sized=False)],
    "cut more often than the attempts, but advancing": [cut(70_000)] * 6,
    "range ignored": [cut(200_000), ignore_range],
    "another range sent": [cut(200_000), wrong_range],
    "range refused": [cut(200_000), status(416)],
    "first piece corrupt": [lambda handler, _: handler.reply(200, CORRUPT, cut_at=200_000)],
    "429 and 503": [status(429, {"Retry-After": "0"}), status(503), status(503, {"Retry-After": "soon"})],
}


@pytest.mark.parametrize("case", SURVIVED)
def test_fault_ends_in_a_correct_corpus(emodb, mirror, case):
    emodb(*SURVIVED[case])
    assert_emodb_is_correct()
    assert not any(mirror.faults.values())


FATAL = {
    "HTTP 503 Service Unavailable; gave up after 5 attempts": [status(503)] * 5,
    "HTTP 429 .* asks for a wait of 3600 s": [status(429, {"Retry-After": "3600"})],
    "HTTP 401 Unauthorized after a redirect": [status(302, {"Location": "/login"})],
    "HTTP 404": [status(404)],
    "sent a web page": [web_page],
    "sent a Git LFS pointer": [instead(LFS_POINTER)],
    "does not match its checksum": [instead(CORRUPT)],
    "sent more than": [instead(ARCHIVE * 2)],
    "the connection was cut; gave up": [cut(0)] * 5,
}


@pytest.mark.parametrize("message", FATAL)
def test_fault_ends_in_one_error_and_a_rerun_recovers(emodb, mirror, message):
    emodb(*FATAL[message])
    with pytest.raises(SertoolError, match=f"emodb.zip: .*{message}") as failure:
        fetch(["emodb"])
    assert "\n" not in str(failure.value)
    assert len(mirror.requests) == len(FATAL[message]) + ("401" in message)
    assert not is_here("emodb")
    assert_emodb_is_correct()


def test_rerun_resumes_where_a_failed_run_stopped(emodb, mirror):
    emodb(cut(200_000), web_page)
    with pytest.raises(SertoolError):
        fetch(["emodb"])
    assert_emodb_is_correct()
    assert mirror.requests[-1][1] == mirror.requests[-2][1] == f"bytes={3 << 16}-"


def test_waits_grow_and_honour_retry_after(emodb, monkeypatch):
    waits = []

    class Stop(transfer.threading.Event):
        def wait(self, timeout=None):
            return super().wait() if timeout is None else waits.append(timeout)

    monkeypatch.setattr(transfer.threading, "Event", Stop)
    monkeypatch.setattr(transfer, "FIRST_WAIT_SECONDS", 1)
    emodb(status(503), status(503), status(429, {"Retry-After": "30"}), status(503))
    assert_emodb_is_correct()
    assert waits == [1, 2, 30, 8]


@pytest.mark.parametrize(
    ("served", "message"),
    [
        (zip_bytes({"../../escaped.wav": b"x"}), "outside its folder"),
        (zip_bytes(URDU)[:5000], "damaged"),
        (zip_bytes(dict(list(URDU.items())[:3])), "has 3 of its 400 clips"),
    ],
    ids=["hostile", "truncated", "incomplete"],
)
def test_bad_archive_of_a_corpus_with_no_checksum(mirror, cache, served, message):
    mirror.publish(SOURCES["urdu"][0].url, zip_bytes(URDU), instead(served))
    with pytest.raises(SertoolError, match=message):
        fetch(["urdu"])
    assert not is_here("urdu")
    assert not list(cache.rglob("escaped.wav"))
    assert len(fetch(["urdu"])) == 400


def test_two_jobs_at_once_share_one_download(mirror):
    mirror.publish(SOURCES["urdu"][0].url, zip_bytes(URDU), status(503))  # the wait makes them overlap
    command = [sys.executable, "-m", "sertool", "fetch", "urdu", "--quiet"]
    jobs = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) for _ in range(2)]
    first, second = (job.communicate() for job in jobs)
    assert first == second
    assert (first[0].count(b"\n"), first[1]) == (400, b"")
    assert len(mirror.requests) == 2


def publish_tess(mirror, files, *, faults=()):
    entries = []
    for number, (name, content) in enumerate(files.items()):
        sums = [{"md5": md5(content)}, {"checksum": {"type": "SHA-1", "value": hashlib.sha1(content).hexdigest()}}]
        entries.append({"dataFile": {"id": number, "filename": name, "filesize": len(content)} | sums[number % 2]})
        mirror.publish(
            f"https://borealisdata.ca/api/access/datafile/{number}", content, *(faults if number == 2 else ())
        )
    mirror.publish(SOURCES["tess"].remote.url, json.dumps({"data": {"latestVersion": {"files": entries}}}).encode())


def test_dataverse_files_are_each_verified_and_not_fetched_twice(mirror, expect):
    files = {f"OAF_{word}_sad.wav": wav_bytes(level=level) for level, word in enumerate(["back", "bar", "base"])}
    expect("tess", 3)
    publish_tess(mirror, files | {"MANIFEST.TXT": b"no audio"}, faults=[instead(wav_bytes(level=9))])
    with pytest.raises(SertoolError, match="datafile/2: does not match"):
        fetch(["tess"])
    mirror.requests.clear()
    assert contents("tess") == files
    assert [path for path, _ in mirror.requests if "datafile" in path] == ["/borealisdata.ca/api/access/datafile/2"]


def test_listing_cannot_name_a_file_outside_the_cache(mirror):
    publish_tess(mirror, {"../../OAF_back_sad.wav": wav_bytes()})
    with pytest.raises(SertoolError, match="unsafe name"):
        fetch(["tess"])


@pytest.mark.parametrize("reply", [b"{", b"[]", b'{"files": []}', b'{"status": 404}'])
def test_listing_of_another_shape(mirror, reply):
    mirror.publish(SOURCES["cafe"].remote.url, reply)
    with pytest.raises(SertoolError, match="not the list of files"):
        fetch(["cafe"])


def test_zenodo_record_gives_the_checksum(mirror, expect):
    expect("cafe", 1)
    archive = zip_bytes({"Colère/Fort/01-C-2-1.wav": wav_bytes()})
    files = [
        {"key": "CaFE_192k_1.zip", "size": 1, "checksum": "md5:0"},
        {"key": "CaFE_48k.zip", "size": len(archive), "checksum": f"md5:{md5(archive)}"},
    ]
    mirror.publish(SOURCES["cafe"].remote.url, json.dumps({"files": files}).encode())
    mirror.publish("https://zenodo.org/record/1478765/files/CaFE_48k.zip", archive, instead(archive[::-1]))
    with pytest.raises(SertoolError, match="does not match"):
        fetch(["cafe"])
    assert [clip.emotion for clip in fetch(["cafe"])] == ["anger"]


def test_cremad_comes_from_its_list_of_hashes(mirror, monkeypatch, expect):
    url, audio = f"{mirror.url}/AudioWAV/1001_DFA_ANG_XX.wav", wav_bytes()
    table = f"{url} {len(audio)} {hashlib.sha256(audio).hexdigest()}\n{mirror.url}/summaryTable.csv 1 00\n".encode()
    remote = replace(SOURCES["cremad"].remote, size=len(table), checksum=f"md5:{md5(table)}")
    monkeypatch.setitem(SOURCES, "cremad", replace(SOURCES["cremad"], remote=remote))
    expect("cremad", 1)
    mirror.publish(remote.url, table)
    mirror.publish(url, audio, status(403), instead(LFS_POINTER))
    for _ in range(2):
        with pytest.raises(SertoolError, match="LFS quota.*gitlab.com/cs-cooper-lab/crema-d-mirror.*--from"):
            fetch(["cremad"])
    assert contents("cremad") == {"1001_DFA_ANG_XX.wav": audio}


def test_every_open_corpus_has_a_source():
    assert set(SOURCES) == {name for name, corpus in CORPORA.items() if not corpus.ask_at}


def test_bad_name_or_mirror_is_refused_before_any_download(emodb, mirror):
    with pytest.raises(UsageError, match="did you mean 'ravdess'"):
        fetch(["emodb", "ravdes"])
    with pytest.raises(UsageError, match="expected an http"):
        fetch(["emodb"], mirror="/data/mirror")
    assert not mirror.requests


def test_downloads_say_that_sertool_asks(emodb):
    agents = []
    emodb(lambda handler, content: (agents.append(handler.headers["User-Agent"]), behave(handler, content)))
    fetch(["emodb"])
    assert agents == [f"sertool/{version('sertool')}"]


def test_a_corpus_on_github_comes_from_one_commit(mirror, expect):
    expect("turev", 1)
    archive = zip_bytes({"TurEV-DB/Sound Source/Sad/1234_hl_acik.wav": wav_bytes(), "TurEV-DB/README.md": b""})
    mirror.publish("https://github.com/Xeonen/TurEV-DB/archive/be9873eccbc40538acbeb5e67c718bda96763cf3.zip", archive)
    assert [clip.emotion for clip in fetch(["turev"])] == ["sadness"]
