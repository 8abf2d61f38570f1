PYTHON ?= python3
VENV ?= .venv
# A release such as 2.15. By default, the newest that is supported.
TENSORFLOW ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
PINS := $(if $(TENSORFLOW),"tensorflow==$(TENSORFLOW).*" "tf-keras==$(TENSORFLOW).*")
PYTEST := $(BIN)/python -m pytest -n 2 --dist worksteal

.PHONY: demo test test-slow test-library lint install

demo: $(READY)
	$(BIN)/python -m bin.demo

test: $(READY)
	$(PYTEST) -m "not slow"

test-slow: $(READY)
	$(PYTEST) -m slow

test-library: $(READY)
	$(PYTEST) -m "not slow" tests/library tests/shards

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]" $(PINS)
	touch $@
