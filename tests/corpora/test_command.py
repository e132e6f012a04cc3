import json

import pytest

from sertool.corpora.catalogue import CORPORA
from sertool.errors import UsageError
from sertool.formats.manifest import read_manifests
from sertool.steps.fetch import fetch
from tests.corpora.material import plant


def test_quiet_run_prints_only_rows_with_absolute_paths(sertool, tmp_path):
    done = sertool("fetch", "emodb", "--from", ".", "--quiet", cwd=plant(tmp_path, "wav/03a01Wa.wav"))
    assert done.stderr == ""
    assert json.loads(done.stdout)["path"] == str(tmp_path / "wav/03a01Wa.wav")


def test_failure_of_a_later_corpus_prints_no_row(sertool, tmp_path):
    done = sertool("fetch", "emodb", "tess", "--from", plant(tmp_path, "emodb/03a01Wa.wav"), "-q", status=1)
    assert done.stdout == ""
    assert done.stderr.count("\n") == 1


def test_table_options_and_output(sertool, tmp_path):
    table = plant(plant(tmp_path, "a.wav"), "t.csv", content=b"file,mood\na,exc\n") / "t.csv"
    arguments = ("fetch", "cve", "--from", table, "--column", "emotion=mood", "--map", "excited=happy", "-o")
    sertool(*arguments, tmp_path / "m.jsonl")
    (clip,) = read_manifests([tmp_path / "m.jsonl"])
    assert (clip.emotion, clip.language) == ("happiness", "zh")
    for source, reason in ((table, "also an input"), (tmp_path / "a.wav", "holds something else")):
        before = source.read_bytes()
        assert reason in sertool(*arguments, source, status=2).stderr
        assert source.read_bytes() == before


def test_list(sertool):
    header, *lines = sertool("fetch", "--list").stdout.splitlines()
    assert header.split() == ["name", "language", "clips", "size", "access", "here", "licence", "emotions"]
    assert {line.split()[0] for line in lines} > {*CORPORA, "demo-a", "cve"}


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ([], {}, "name a corpus"),
        (["labels.csv"], {}, "NAME --from PATH"),
        (["a/b"], {"source": "."}, "cannot name a corpus"),
        (["demo"], {"source": "."}, "generated"),
        (["own"], {"source": ".", "columns": {"path": "x"}}, "go with a label table"),
        (["own"], {"source": ".", "layout": "mood"}, "unknown --layout level"),
        (["emodb"], {"source": ".", "layout": "emotion"}, "folder of your own"),
        (["one", "two"], {"source": "t.csv"}, "a table holds one corpus"),
    ],
)
def test_bad_usage(tmp_path, monkeypatch, names, options, message):
    monkeypatch.chdir(plant(tmp_path, "a.wav", "t.csv"))
    with pytest.raises(UsageError, match=message):
        fetch(names, **options)
