PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint constraints

demo: .venv/.base
	mkdir -p demo
	$(BIN)/hustings predict clarity examples/exchanges.csv --format table
	$(BIN)/hustings predict polarization examples/posts.csv --format table

test: .venv/.dev
	$(BIN)/pytest

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rebuild a built-in model, as in: make model-polarization-fast HUSTINGS_DATA=path/to/data
model-%: .venv/.base
	$(BIN)/python training/build.py $* "$(HUSTINGS_DATA)"

# Pin what is installed. A local tag such as +cpu is dropped, so that every platform finds its own build.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch .venv/.base $@
