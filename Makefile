PYTHON ?= python3
BIN := .venv/bin
# The torch that the project is tested with. Users may install any that pyproject.toml allows.
TORCH := torch==2.13.0

.PHONY: demo test test-slow lint tables

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(TORCH) --editable ".[all,dev]"
	touch $@

demo: .venv/installed
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh docs/demo.sh

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=2

test-slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest --quiet --numprocesses=2 -m slow

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd linked && ../$(BIN)/mypy --config-file ../pyproject.toml --cache-dir ../.mypy_cache hardwire
	cd linked && ../$(BIN)/lint-imports --config ../pyproject.toml --no-cache

tables: .venv/installed
	$(BIN)/python docs/proved_lengths.py
	$(BIN)/python docs/units.py
	$(BIN)/python docs/claims.py
	$(BIN)/python docs/state_spaces.py
