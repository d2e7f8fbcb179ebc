PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-cluster test-slow gpu-check lint setup

# The tests' models are tiny. A second thread gains nothing on them, and spins when the cores are shared.
test test-cluster test-slow: export OMP_NUM_THREADS = 1

run: setup
	$(BIN)/python -m perspray.sweep

test: setup
	$(BIN)/python -m pytest -m "not cluster"

test-cluster: setup
	$(BIN)/python -m pytest -m "cluster and not slow"

test-slow: setup
	$(BIN)/python -m pytest -m slow

# This installs nothing, so that it runs with no network. Without the environment, it uses the machine's own torch.
gpu-check:
	$(or $(wildcard $(BIN)/python),python3) -m benchmarks.gpu_check --out runs/gpu-check.md

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
