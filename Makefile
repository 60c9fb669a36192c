# Every target sets up what it needs in .venv, with nothing but Python 3.11 or later.

PYTHON ?= python3
BIN := .venv/bin
LOCK := $(BIN)/uv pip compile pyproject.toml --quiet --universal --python-version 3.11 \
	--custom-compile-command "make lock"

PEER ?= build/osnet.onnx
NETWORK ?= build/network

.PHONY: run test test-install starter priors bench crashes soak image lint format lock

# Serve on http://127.0.0.1:8000, without torch. Pass options as ARGS="--port 9000".
run: .venv/runtime.stamp
	$(BIN)/resight serve $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

# Try the package as installed on another Python, without torch: make test-install PYTHON=python3.14
test-install:
	$(PYTHON) -m venv --clear build/install
	build/install/bin/pip install --quiet -r requirements/runtime.txt .
	build/install/bin/pip install --quiet -c requirements/dev.txt onnx psutil pytest
	build/install/bin/pytest tests/test_manual.py::test_the_readme \
		tests/app/clients/test_frames.py tests/app/clients/test_tls.py $(ARGS)

# Measure beside the peer: make bench DATASET=path/to/Market-1501 ARGS="--part scale"
bench: .venv/dev.stamp $(PEER)
	$(BIN)/python -m benchmarks.bench --dataset "$(DATASET)" --peer "$(PEER)" $(ARGS)

# Rebuild the starter bundle; repeat it to resume: make starter DATASET=path/to/Market-1501
starter: .venv/dev.stamp
	$(BIN)/resight train-network "$(DATASET)" --out $(NETWORK)
	rm -rf build/starter
	$(BIN)/resight train "$(DATASET)" --network $(NETWORK) --no-per-camera --out build/starter
	cp build/starter/* models/starter/

# Refit the shipped priors: make priors DATASETS="VIPeR PRID450S PKU-Reid Market-1501"
priors: .venv/dev.stamp
	rm -rf build/priors
	$(BIN)/resight fit-prior $(DATASETS) --out build/priors/starter
	$(BIN)/resight fit-prior $(DATASETS) --light --out build/priors/light
	$(BIN)/resight build-open --out build/priors/base
	$(BIN)/resight fit-prior --base build/priors/base --out build/priors/open
	for name in starter light open; do cp build/priors/$$name/prior.json models/priors/$$name.json; done

crashes soak: .venv/dev.stamp
	$(BIN)/python -m benchmarks.$@ $(ARGS)

# Build the image without Docker, and serve the README's example from it. Needs root.
image:
	tests/image.sh

build/osnet.onnx: | .venv/dev.stamp
	$(BIN)/pip install --quiet --no-deps --upgrade --target build/torchreid torchreid==0.2.5
	$(BIN)/python -m benchmarks.export_peer build/torchreid $@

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
	$(LOCK) --no-annotate --extra frigate --extra postgres --extra video -c requirements/dev.txt -o requirements/runtime.txt

.venv/%.stamp: requirements/%.txt pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet -r $<
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv
