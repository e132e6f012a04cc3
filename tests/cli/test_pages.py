import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def test_the_manual_and_the_completions_are_up_to_date(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "docs.scripts.pages"],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    for folder in ("man", "completions"):
        committed, fresh = (
            {path.name: path.read_text() for path in (top / folder).iterdir()} for top in (ROOT, tmp_path)
        )
        assert committed == fresh, "run `make pages`"


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("sertool pre", "predict pretrain"),
        ("sertool train --method self", "selfreg selftrain"),
        ("sertool sweep all.h5 --pro", "--protocol"),
        ("sertool fetch rav", "ravdess"),
        ("sertool featurize --preset a", "accurate"),
    ],
)
def test_bash_completes(line, offered):
    script = f"source completions/sertool.bash; COMP_WORDS=({line}); COMP_CWORD={line.count(' ')}; _sertool"
    done = subprocess.run(["bash", "-c", script + '; echo "${COMPREPLY[*]}"'], cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == offered + "\n"
