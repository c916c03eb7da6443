# Needs Python 3.11 or newer. To choose one: make test PYTHON=python3.13
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable

.PHONY: help demo test lint bench faults fuzz

help:
	@echo 'make demo    serve a sample campaign, on FAIRDRAW_PORT if set'
	@echo 'make test    run the tests; ARGS="-k retry" goes to pytest'
	@echo 'make lint    check style, types and imports'
	@echo 'make bench   run the benchmarks; ARGS="--help" lists the options'
	@echo 'make faults  break two servers in every way, and compare their answers with the database'
	@echo 'make fuzz    fuzz the HTTP connection, the audit verifier and the xlsx reader, for ten minutes each'

demo: $(VENV)/runtime.installed
	@exec $(BIN)/fairdraw demo

# Tests often wait for a disk, a server or a browser, so a third worker keeps two cores busy.
test: $(VENV)/dev.installed
	$(BIN)/pytest -n 3 $(ARGS)

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/dev.installed
	@exec $(BIN)/python -m bench $(ARGS)

faults: $(VENV)/dev.installed
	@exec $(BIN)/python -m tests.faults $(ARGS)

FUZZ ?= connection verifier workbook
fuzz: $(VENV)/fuzz.installed
	@set -e; for name in $(FUZZ); do \
	  mkdir -p .fuzz/$$name; \
	  $(BIN)/python -m tests.fuzz.$$name -artifact_prefix=.fuzz/$$name- -print_final_stats=1 $(ARGS) .fuzz/$$name; \
	done

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || { \
	  echo "fairdraw needs Python 3.11 or newer, but $(PYTHON) is $$($(PYTHON) --version 2>/dev/null || echo missing)." >&2; \
	  echo "Install a newer one and name it: make $(MAKECMDGOALS) PYTHON=python3.13" >&2; exit 1; }
	@$(PYTHON) -m venv $(VENV) || { \
	  echo "Could not create $(VENV). On Debian and Ubuntu: apt-get install python3-venv" >&2; exit 1; }

$(VENV)/runtime.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing fairdraw into $(VENV)" >&2
	@$(INSTALL) .
	@touch $@

$(VENV)/dev.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing fairdraw and its development tools into $(VENV)" >&2
	@$(INSTALL) '.[dev]'
	@touch $@ $(VENV)/runtime.installed

$(VENV)/fuzz.installed: $(VENV)/dev.installed
	@echo "Installing the fuzzer into $(VENV)" >&2
	@$(INSTALL) '.[dev,fuzz]'
	@touch $@
