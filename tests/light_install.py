"""Runs sertool as if only the `light` dependency group were installed: python -m tests.light_install COMMAND..."""

import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def run_light(*arguments, **options):
    from tests.conftest import run_sertool

    return run_sertool(*arguments, module=__name__, cwd=ROOT, **options)


def hide_other_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    names = {re.split(r"[^\w-]", requirement)[0] for requirement in project["project"]["dependencies"]}
    hidden = names - {*project["dependency-groups"]["light"], "silero-vad"}
    for module, distributions in packages_distributions().items():
        if hidden.intersection(name.lower().replace("_", "-") for name in distributions):
            sys.modules[module] = None


if __name__ == "__main__":
    from sertool.cli.main import main

    hide_other_dependencies()
    main()
