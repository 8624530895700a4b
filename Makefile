PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLER ?= $(BIN)/python -m pip install
INSTALL := $(INSTALLER) --quiet --constraint constraints.txt --editable
DEMO := runs/demo

# The tests start Python many times, and each start would compile every module that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint pytest benchmark

demo: $(VENV)/.core
	$(BIN)/hlgen prepare --config slgen --output $(DEMO)/records --keep-outdated
	$(BIN)/hlgen train --config slgen --data $(DEMO)/records --workdir $(DEMO)/run --max-steps 304 --max-minutes 4
	$(BIN)/hlgen decode --model $(DEMO)/run --input $(DEMO)/records --output $(DEMO)/headlines.jsonl
	@head -n 5 $(DEMO)/headlines.jsonl
	$(BIN)/hlgen evaluate --predictions $(DEMO)/headlines.jsonl --references $(DEMO)/records

test: lint pytest

lint: $(VENV)/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

pytest: $(VENV)/.with-dev
	$(BIN)/pytest -q -n 2 --dist worksteal $(ARGS)

benchmark: $(VENV)/.with-benchmarks
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	@$(PYTHON) --version || { \
	  echo "$(PYTHON) was not found: install it, as with 'uv python install $$(cat .python-version)', or run 'make PYTHON=python3'." >&2; \
	  exit 1; }
	$(PYTHON) -m venv $(VENV)

$(VENV)/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

$(VENV)/.with-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
