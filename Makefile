PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

# Compiling and tagging are single-threaded, so two workers are faster than one.
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=loadfile --durations=10

.PHONY: install demo test test-slow lint lock

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info[:2] <= (3, 13) or sys.exit("morphnmt needs Python 3.11 to 3.13; try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-deps -r requirements.lock
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	touch $@

demo: install
	@$(BIN)/morphnmt experiment --gin_file=demo --workdir=runs/demo
	@echo
	@echo "To have morphnmt on your path, first run: source $(BIN)/activate"

test: install
	$(PYTEST) tests/unit tests/integration

# MORPHNMT_CORPORA names the directory of real corpora; see WORKSPACE.md.
test-slow: install
	$(PYTEST) tests/system -rs

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs uv.
lock:
	uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file requirements.lock
