PYTHON ?= python3
VENV ?= .venv
# A release such as 2.18, or "lowest" for every dependency at its lower bound. By default, the newest.
TENSORFLOW ?=
EXTRAS ?= dev
PYTORCH_VENV ?= .venv-pytorch
ROUNDS ?= 3
# Keys of build/benchmarks.json, such as eval_vs_pytorch. By default, all.
PAIRS ?=

BIN := $(VENV)/bin
READY := $(VENV)/.ready
RUNTIMES := $(VENV)/.runtimes
ifeq ($(TENSORFLOW),lowest)
PINS := $(shell sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml)
else
PINS := $(if $(TENSORFLOW),"tensorflow==$(TENSORFLOW).*" "tf-keras==$(TENSORFLOW).*")
endif
PYTEST := $(BIN)/python -m pytest -n 2
# A file's tests share trained models, which only one worker should have to train.
QUICK := $(PYTEST) --dist loadfile -m "not slow"

.PHONY: demo test test-slow test-library test-legacy lint bench install

demo: $(READY)
	$(BIN)/python -m bin.demo

test: $(RUNTIMES)
	REQUIRE_DEPLOYMENT_RUNTIMES=1 $(QUICK)

test-slow: $(RUNTIMES)
	REQUIRE_DEPLOYMENT_RUNTIMES=1 $(PYTEST) --dist worksteal -m slow

test-library: $(READY)
	$(QUICK) tests/library tests/replicas

# The extra "legacy" changes the releases of NumPy and TensorFlow, so it gets an environment of its own.
test-legacy:
	$(MAKE) install VENV=.venv-legacy EXTRAS=dev,legacy
	REQUIRE_LEGACY_EXTRA=1 .venv-legacy/bin/python -m pytest -n 2 --dist loadfile \
		tests/library/test_runner_libraries.py tests/library/test_runner.py

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY) $(PYTORCH_VENV)/.ready
	$(BIN)/python -m benchmarks.pairs --pytorch_python=$(PYTORCH_VENV)/bin/python --rounds=$(ROUNDS) \
		$(if $(PAIRS),--pairs $(PAIRS))

install: $(READY)

# PyTorch is only there to be compared with, and stays out of the project's environment.
$(PYTORCH_VENV)/.ready:
	$(PYTHON) -m venv $(PYTORCH_VENV)
	$(PYTORCH_VENV)/bin/python -m pip install --quiet torch==2.14.1 torchvision==0.29.1 timm
	touch $@

# Only the tests of the exports need these, so the other environments do without.
$(RUNTIMES): $(READY)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS),deploy-tests]" $(PINS)
	touch $@

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]" $(PINS)
	touch $@
