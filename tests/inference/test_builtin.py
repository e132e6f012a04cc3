import json

from sertool.formats.emotions import USUAL_EMOTIONS
from sertool.models.loading import BUILTIN_PATH, load_model


def test_info_gives_its_classes_corpora_terms_and_scores(sertool):
    about = json.loads(sertool("info", "--json", "builtin").stdout)
    assert about["classes"] == sorted(USUAL_EMOTIONS) and list(about["corpora"]) == about["sources"]
    assert "non-commercial" in about["terms"] and 0 < about["scores"]["clean"] < 100
    assert (
        "turev" not in about["sources"] and BUILTIN_PATH.stat().st_size < 5e6
    )  # TurEV's licence allows no derived work


def test_its_terms_are_shown_once(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SERTOOL_CACHE", str(tmp_path))
    assert load_model(None).run == load_model("builtin").run and caplog.text.count("non-commercial") == 1
