VENV ?= .venv
PYTHON ?= python3
# A directory with a subdirectory for each corpus, such as emodb/, for `model`, `results` and `bench`.
CORPORA ?= corpora
# A directory with real recordings in noise/ and music/, for `results`.
SOUNDS ?= sounds

SHELL = bash
.SHELLFLAGS = -o pipefail -c
export PATH := $(abspath $(VENV))/bin:$(PATH)

.PHONY: demo test lint pages model emotion-model speaker-model results bench install

demo: install
	sertool fetch demo \
	  | sertool featurize --features stats -o build/demo.h5 \
	  | sertool train --target demo-c -o build/demo.safetensors \
	  | sertool eval build/demo.h5 \
	  | sertool report

# The tests start many processes, which would each compile the source if PYTHONDONTWRITEBYTECODE is set.
# The idle threads of torch and OpenBLAS in one worker would otherwise spin on the cores of the others.
test: install
	python -m compileall -q sertool
	GOMP_SPINCOUNT=1000 OPENBLAS_THREAD_TIMEOUT=16 pytest -q --durations=10 -n auto --maxprocesses 4 --dist loadfile

lint: install
	ruff check .
	ruff format --check .
	mypy
	lint-imports

pages: install
	python -m docs.scripts.pages

model: speaker-model emotion-model

emotion-model: install
	$(MAKE) -f docs/model.mk CORPORA=$(CORPORA)

speaker-model: install
	$(MAKE) -f docs/speaker-model.mk CORPORA=$(CORPORA)

results: install
	$(MAKE) -f docs/results.mk CORPORA=$(CORPORA) SOUNDS=$(SOUNDS)

bench: install
	python -m docs.scripts.benchmarks $(CORPORA) $(JOBS)

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable '.[dev$(EXTRAS:%=,%)]'
	touch $@
