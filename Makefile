# Ray has no build for a later Python than this one yet. All the rest runs on those too.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-gpu test-install test-local-llm lint reference constraints

demo: .venv/.base
	$(BIN)/hustings predict clarity examples/exchanges.csv --format table
	$(BIN)/hustings predict polarization examples/posts.csv --format table
	$(BIN)/hustings predict clarity examples/transcript.txt -o demo/transcript.csv
	$(BIN)/hustings predict polarization examples/posts.csv -o demo/posts.csv
	$(BIN)/hustings report demo/transcript.csv -o demo/transcript.html
	$(BIN)/hustings report demo/posts.csv -o demo/posts.html

test: .venv/.dev
	$(BIN)/pytest

test-gpu: .venv/.dev
	CUDA_VISIBLE_DEVICES=0 $(BIN)/pytest tests/classifiers/encoder/test_cuda.py

# Install from a wheel and from git, and each extra alone, into clean environments, and use each. It takes minutes.
test-install: .venv/.dev
	$(BIN)/python tests/install.py

# Run the judges against a real local LLM server. It downloads a small model.
test-local-llm: .venv/.dev
	$(INSTALL) '.[llm]' 'transformers[serving]'
	$(BIN)/python tests/llm/with_local_server.py

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: .venv/.dev
	$(BIN)/python tests/reference.py

# Rebuild a built-in model, as in: make model-polarization-fast HUSTINGS_DATA=path/to/data
model-%: .venv/.dev
	$(BIN)/python training/build.py $* "$(HUSTINGS_DATA)"

# Pin what is installed. Torch picks its own CUDA libraries, and without a tag such as +cpu each platform finds its build.
constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable | sed -E 's/\+.*//; /^(nvidia-|cuda-|triton=)/d' > constraints.txt

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[dev]'
	touch .venv/.base $@
