# Every target sets up what it needs in .venv, with nothing but Python 3.11 or later.

PYTHON ?= python3
BIN := .venv/bin
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command "make lock"

.PHONY: run test lint format lock

# Serve on http://127.0.0.1:8000, without torch. Pass options as ARGS="--port 9000".
run: .venv/runtime.stamp
	$(BIN)/resight serve $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

lint: .venv/dev.stamp
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: .venv/dev.stamp
	$(BIN)/ruff check --select I --fix
	$(BIN)/ruff format

# Pin what pyproject.toml asks for, keeping the pins that still fit. ARGS=--upgrade moves them all.
lock: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(LOCK) $(ARGS) --all-extras --group dev -c requirements/constraints.txt -o requirements/dev.txt
	$(LOCK) --no-annotate -c requirements/dev.txt -o requirements/runtime.txt

.venv/%.stamp: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
