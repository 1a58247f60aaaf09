# Each target installs what it needs into .venv first. All it takes is Python 3.11 or newer.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PLUGINS := $(patsubst %/pyproject.toml,./%,$(wildcard plugins/*/pyproject.toml))
DEMO_PLUGINS := ./plugins/demo ./plugins/dann ./plugins/cdan ./plugins/mcc ./plugins/report
# The core and the plugins are always named together, so pip never looks for a dazoo name on an index.
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-build-isolation

PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist loadfile

.PHONY: demo install test test-slow lint docs dist

demo: $(VENV)/.demo
	$(BIN)/dazoo demo

install: $(VENV)/.all

test: install
	$(PYTEST)

test-slow: install
	$(PYTEST) -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy dazoo_core bundled/dazoo_plugin_* plugins/*/dazoo_plugin_* benchmarks scripts

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict --quiet

dist: $(VENV)/.tools
	$(BIN)/python scripts/build_packages.py dist

$(VENV)/.tools:
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) build editables 'hatchling>=1.27'
	touch $@

$(VENV)/.demo: $(VENV)/.tools pyproject.toml $(DEMO_PLUGINS:=/pyproject.toml)
	@echo "Installing torch and dazoo into $(VENV). This takes a few minutes, once."
	$(INSTALL) -e . $(DEMO_PLUGINS:%=-e %)
	touch $@

$(VENV)/.all: $(VENV)/.tools pyproject.toml $(PLUGINS:=/pyproject.toml)
	@echo "Installing torch, dazoo and every plugin into $(VENV). This takes a few minutes, once."
	$(INSTALL) -e '.[dev,imaging,mlflow,parquet,tensorboard]' $(PLUGINS:%=-e %)
	touch $@ $(VENV)/.demo
