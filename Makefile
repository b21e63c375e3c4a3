PYTHON ?= python3
VENV ?= .venv
# Inside the main environment's folder, which every tool ignores, with or without git.
STUDIO_VENV ?= $(VENV)/label-studio
export PATH := $(abspath $(VENV))/bin:$(PATH)
export DVC_NO_ANALYTICS := 1
export ORT_DISABLE_TELEMETRY := 1
# The stages and the tests start many processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-unit test-label-studio lint install

run: install  ## Build the digits model, and print its figures beside source-only's.
	$(VENV)/bin/dvc repro
	@$(VENV)/bin/acclimate status

test: install
	$(VENV)/bin/pytest -q -n 2 --dist loadfile --no-loadscope-reorder

test-unit: install  ## The tests that start no other program.
	$(VENV)/bin/pytest -q -n 2 --dist loadfile -m "not slow"

test-label-studio: install $(STUDIO_VENV)/.installed  ## Drive a real Label Studio through the loop.
	ACCLIMATE_TEST_LABEL_STUDIO=$(abspath $(STUDIO_VENV))/bin/label-studio $(VENV)/bin/pytest -q tests/label_studio

lint: install
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports --no-logo

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/python -m pip install --quiet --editable ".[dev]"
	touch $@

$(STUDIO_VENV)/.installed:
	$(PYTHON) -m venv $(STUDIO_VENV)
	$(STUDIO_VENV)/bin/python -m pip install --quiet --no-compile label-studio==1.23.2
	touch $@
