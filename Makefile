# Every target makes the virtual environment and the build that it needs.
PYTHON ?= python3
VENV ?= .venv
# "native" builds the baseline and this machine's best level; "all" builds what a wheel ships.
LEVELS ?= all
BOUNDSCHECK ?= false
BUILD_DIR ?= build/$(LEVELS)-$(BOUNDSCHECK)

BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip --disable-pip-version-check --quiet
BUILD = --no-build-isolation -Cbuild-dir=$(BUILD_DIR) -Csetup-args=-Dcpu_levels=$(LEVELS) \
	-Csetup-args=-Dboundscheck=$(BOUNDSCHECK) $(addprefix -Csetup-args=,$(SETUP))
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint docs bench wide dashboard sanitize clang aarch64 \
	avx512-emulated oldest wheel sdist-check clean

$(VENV)/ready: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --group build
	touch $@

$(VENV)/gensim: tools/gensim.sh $(VENV)/ready
	tools/gensim.sh
	touch $@

test bench dashboard: $(VENV)/gensim

test: EXTRA = [test]
docs: EXTRA = [dask]
bench wide dashboard: EXTRA = [bench]

# Builds a wheel and installs it. build/ is kept, so only what changed is compiled again.
install: $(VENV)/ready
	@echo "Building mlcore; the first time takes a few minutes."
	$(PIP) install $(BUILD) $(addprefix -c ,$(CONSTRAINTS)) ".$(EXTRA)"

demo: install
	$(BIN)/python examples/digits.py
	$(BIN)/python examples/loans.py

test: install
	$(RUN) $(BIN)/pytest $(ARGS)

# The linters have their own environment, so that their NumPy is not the tests'.
lint: BIN := $(abspath build/lint)/bin
lint: PATH := $(abspath build/lint)/bin:$(PATH)
lint:
	$(PYTHON) -m venv build/lint
	$(BIN)/pip install --quiet --group lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint src
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Run from build/, since the unbuilt mlcore/ here would hide the installed one. The first
# import loads the lazy names, which pdoc would not find.
docs: install
	$(PIP) install --group docs
	cd build && $(BIN)/python -c "from mlcore import *; from pdoc.__main__ import cli; cli()" \
		--docformat numpy --no-show-source --output-directory docs mlcore
	@echo "The reference is build/docs/index.html."

bench: install
	cd benchmarks && $(BIN)/python -m suite.race "$(FILTER)"

wide: install
	cd benchmarks && $(BIN)/python -m studies.wide "$(FILTER)"

dashboard: install
	cd benchmarks && $(BIN)/asv machine --yes && $(BIN)/asv run $(ARGS) && $(BIN)/asv publish

# Python is not built with the sanitizers, so their library is preloaded. It frees little at exit,
# so leaks are left to tests/contract/test_leaks.py.
SANITIZERS = -fsanitize=address,undefined -fno-sanitize-recover=all
sanitize:
	CXXFLAGS="$(SANITIZERS)" LDFLAGS="$(SANITIZERS)" $(MAKE) test VENV=build/sanitize/venv \
		BUILD_DIR=build/sanitize/build LEVELS=native BOUNDSCHECK=true SETUP=-Doptimization=1 \
		RUN='MLCORE_FUZZ=100 ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
		LD_PRELOAD="$(shell $(CXX) -print-file-name=libasan.so) $(shell $(CXX) -print-file-name=libstdc++.so)"' \
		ARGS="--capture=sys $(ARGS)"

clang:
	CC=clang CXX=clang++ $(MAKE) test VENV=build/clang/venv BUILD_DIR=build/clang/build

aarch64: $(VENV)/ready
	tools/aarch64.sh $(or $(ARGS),-m kernel)

# For an x86 CPU with AVX2 and no AVX-512. Where there is AVX-512, `make test` runs the real thing.
avx512-emulated:
	CXXFLAGS="-include $(abspath tools/avx512_emulation.h) -Wno-psabi" $(MAKE) test LEVELS=native \
		VENV=build/avx512/venv BUILD_DIR=build/avx512/build ARGS="$(or $(ARGS),-m kernel)"

oldest:
	$(MAKE) test VENV=build/oldest/venv CONSTRAINTS=tools/oldest.txt BUILD_DIR=build/oldest/build

# Repairs a wheel into dist/, then runs the demo from it in a clean environment.
wheel: $(VENV)/ready
	$(PIP) install --group wheel
	rm -rf build/wheel
	$(PIP) wheel $(BUILD) --no-deps --wheel-dir build/wheel .
	$(BIN)/auditwheel repair --strip --wheel-dir build/wheel/repaired build/wheel/*.whl
	mkdir -p dist && cp build/wheel/repaired/*.whl dist
	$(BIN)/python -m venv build/wheel/venv
	build/wheel/venv/bin/pip install --quiet build/wheel/repaired/*.whl
	build/wheel/venv/bin/python examples/digits.py
	build/wheel/venv/bin/python examples/loans.py

# Only the baseline level is built: this checks that the sdist is whole, not the kernels.
sdist-check: $(VENV)/ready
	rm -rf build/sdist
	$(BIN)/python -m build --sdist --no-isolation --outdir build/sdist
	$(PYTHON) -m venv build/sdist/venv
	build/sdist/venv/bin/pip install --quiet -Csetup-args=-Dcpu_levels=baseline \
		-Csetup-args=-Doptimization=1 build/sdist/*.tar.gz
	build/sdist/venv/bin/python examples/digits.py

clean:
	rm -rf build dist benchmarks/.asv
