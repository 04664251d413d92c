# Every target makes the virtual environment and the build that it needs.
PYTHON ?= python3
VENV ?= .venv
# "native" builds the baseline and this machine's best level; "all" builds what a wheel ships.
LEVELS ?= all
BOUNDSCHECK ?= false

BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
BUILD := --no-build-isolation -Cbuild-dir=build/$(LEVELS)-$(BOUNDSCHECK) \
	-Csetup-args=-Dcpu_levels=$(LEVELS) -Csetup-args=-Dboundscheck=$(BOUNDSCHECK)
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint bench dashboard sdist-check clean

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	$(PIP) install --group build
	touch $@

test: EXTRA = [test]
bench dashboard: EXTRA = [bench]

# Builds a wheel and installs it. build/ is kept, so only what changed is compiled again.
install: $(VENV)/ready
	@echo "Building mlcore; the first time takes a minute or two."
	$(PIP) install $(BUILD) ".$(EXTRA)"

demo: install
	$(BIN)/python examples/digits.py
	$(BIN)/python examples/loans.py

test: install
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/ready
	$(PIP) install --group lint numpy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: install
	cd benchmarks && $(BIN)/python -m suite.race "$(FILTER)"

dashboard: install
	cd benchmarks && $(BIN)/asv machine --yes && $(BIN)/asv run $(ARGS) && $(BIN)/asv publish

# Only the baseline level is built: this checks that the sdist is whole, not the kernels.
sdist-check: $(VENV)/ready
	rm -rf build/sdist
	$(BIN)/python -m build --sdist --no-isolation --outdir build/sdist
	$(PYTHON) -m venv build/sdist/venv
	build/sdist/venv/bin/pip install --quiet -Csetup-args=-Dcpu_levels=baseline build/sdist/*.tar.gz
	build/sdist/venv/bin/python examples/digits.py

clean:
	rm -rf build dist benchmarks/.asv
