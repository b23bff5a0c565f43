# Each target installs what it needs in .venv. Choose the interpreter with `make PYTHON=python3.12`.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-all lint clean

demo: .venv/installed
	$(BIN)/wmm demo --overwrite

# Most of the tests' time is compilation, which the two workers share through a cache.
test test-all: export JAX_COMPILATION_CACHE_DIR := $(CURDIR)/.venv/compiled
test test-all: export JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS := 0
test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup -m "not slow"

test-all: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

clean:
	rm -rf .venv build dist wmm.egg-info

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "wmm needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch .venv/installed $@
