from dataclasses import replace

import numpy as np
import pytest

from sertool.errors import SertoolError, UsageError
from sertool.experiments import trials
from sertool.experiments.folds_file import read_folds
from sertool.experiments.protocols import scenarios
from sertool.formats.jsonlines import write_rows
from sertool.steps.evaluate import evaluate
from sertool.steps.report import scores
from sertool.steps.sweep import sweep
from sertool.steps.train import train
from tests.planted import planted_store, save, scores_of

STORE = planted_store()


@pytest.fixture
def run(tmp_path):
    def run(store=STORE, *arguments, folder="kept", **options):
        return list(sweep([save(store, tmp_path / "store.h5")], *arguments, work_folder=tmp_path / folder, **options))

    return run


@pytest.fixture
def fits(monkeypatch):
    """The target of each model trained."""
    targets, train_model = [], trials.train_model
    monkeypatch.setattr(trials, "train_model", lambda *given: targets.append(given[3]) or train_model(*given))
    return targets


def test_a_sweeps_run_is_train_and_eval(run, tmp_path):
    rows = run(STORE, "corpus", ["erm"], 2, only=["b"], settings={"steps": 30})
    model = train([tmp_path / "store.h5"], tmp_path / "model", target="b", settings={"steps": 30}, seed=1)
    assert scores_of(rows[80:]) == scores_of(evaluate(model, [tmp_path / "store.h5"]))
    assert {"curve", "map"} <= rows[0].keys()


def test_a_change_reruns_only_what_it_touches(run, fits):
    first = run(STORE, "pairs", ["svm", "pca"])
    assert len(fits) == 12 and run(STORE, "pairs", ["svm", "pca"]) == first and len(fits) == 12
    run(STORE, "pairs", ["svm", "pca"], settings={"dimensions": 5})
    assert len(fits) == 18
    run(STORE.take(range(239)), "pairs", ["svm", "pca"])
    assert len(fits) == 26


def test_a_grid_is_decided_without_the_target(run, fits):
    options = {"only": ["c"], "grid": {"dimensions": [1, 10]}}
    assert run(STORE, "corpus", ["pca"], **options)[0]["run"]["chosen"] == {"dimensions": 10}
    assert fits == ["a", "a", "b", "b", "c"]
    ruined = replace(STORE, features=np.vstack([STORE.features[:160], STORE.features[:159:-1]]))
    assert run(ruined, "corpus", ["pca"], **options)[0]["run"]["chosen"] == {"dimensions": 10}
    assert fits[5:] == ["c"]


def test_settings_go_to_the_methods_that_have_them(run):
    rows = run(STORE, "corpus", ["svm", "pca", "tca"], only=["a"], settings={"cost": 2, "pca.dimensions": 4})
    assert [row["run"]["settings"] for row in rows[::80]] == [{"cost": 2}, {"cost": 2, "dimensions": 4}, {"cost": 2}]
    with pytest.raises(UsageError, match="did you mean 'cost'"):
        run(STORE, "corpus", ["svm"], settings={"cots": 2})


def test_speaker_folds_score_every_clip_once(run):
    rows = run(STORE, "speaker", ["svm"], folds="2")
    assert sorted(row["id"] for row in rows) == [clip.id for clip in STORE.clips]
    assert {(row["speaker"], row["run"]["fold"]) for row in rows} == {("0", 1), ("2", 1), ("1", 2), ("3", 2)}


def test_folds_come_from_a_table_as_people_save_it(tmp_path):
    path = tmp_path / "folds.csv"
    path.write_bytes(b"\xef\xbb\xbfMy folds\r\n\r\nFold; Corpus ;Speaker\r\n2;A;00\r\n1;a;1\r\n1;a;2\r\n2;a;3\r\n")
    assert read_folds(path, STORE) == {"a": [["1", "2"], ["0", "3"]]}
    for text, message in {
        "speaker,fold\n1,1": "could be a/1 or b/1",
        "corpus,speaker,fold\na,1,1\na,1,2": "one fold",
    }.items():
        path.write_text(text)
        with pytest.raises(SertoolError, match=message):
            read_folds(path, STORE)


def test_the_thesis_protocol_names_what_it_skips_and_reduces(caplog):
    found = scenarios("thesis", planted_store(["cremad", "tess", "ravdess"]), None, ())
    assert [(each.name, each.sources, each.target, each.reduced) for each in found] == [
        ("SC1", ("cremad", "tess"), "ravdess", ["savee"]),
        ("SC2", ("cremad", "ravdess"), "tess", ["savee"]),
    ]
    assert "SC3 is skipped: no cafe" in caplog.text and "SC1 is reduced: no savee" in caplog.text


def test_the_utcl_protocol_scores_the_three_tenths_it_did_not_fit():
    scenario = scenarios("utcl", STORE, None, ["a>b"])[0]
    (source, fitted, test), (_, _, other) = scenario.split(STORE, 0), scenario.split(STORE, 1)
    assert (source.corpora, len(fitted.clips), len(test.clips)) == (["a"], 56, 24)
    assert not set(fitted.clips) & set(test.clips) and test.clips != other.clips


def test_the_target_is_cut_by_its_labels_only_on_request(run):
    options = {"only": ["a"], "classes": ["anger", "fear"]}
    assert len(run(STORE, "corpus", ["pca"], **options)) == 80
    cut = run(STORE, "corpus", ["pca"], cut_target=True, **options)
    assert len(cut) == 32 and cut[0]["run"]["settings"] == {"cut_target": True}


def test_shards_add_up_to_the_whole(run, tmp_path):
    write_rows(run(STORE, "corpus", ["svm"], 2), tmp_path / "whole")
    for index in "123":
        write_rows(run(STORE, "corpus", ["svm"], 2, shard=f"{index}/3", folder=f"kept{index}"), tmp_path / index)
    assert scores([tmp_path / name for name in "231"]) == scores([tmp_path / "whole"])
    with pytest.raises(SertoolError, match="shard 2/3 is missing"):
        scores([tmp_path / name for name in "13"])


@pytest.mark.parametrize("options", [{}, {"settings": {"ridge": 2}}])
def test_erm_is_trained_like_the_methods_that_it_is_compared_with(run, options):
    rows = run(STORE, "corpus", ["erm", "mldg"], only=["a"], **options)
    settings = options.get("settings", {}) | {"steps": 300}
    assert scores_of(rows[:80]) == scores_of(run(STORE, "corpus", ["erm"], only=["a"], settings=settings))
    assert scores(rows)["results"][1]["difference"]["same_solver"]
    closed_form_rows = run(STORE, "corpus", ["erm", "svm"], only=["a"], **options)
    assert scores(closed_form_rows)["results"][0]["solver"] == "closed form"
