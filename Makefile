# Each target first installs what it lacks, and says so. See docs/development.md.
PREFIX ?= /usr/local
WERROR ?= OFF
FUZZ_SECONDS ?= 60
FUZZ_SEED ?= 0
export HEADRACE_VENV ?= .venv

PYTHON = $(HEADRACE_VENV)/bin/python
CMAKE = cmake -G Ninja --log-level=WARNING -DHEADRACE_WERROR=$(WERROR)
DEBUG = -DCMAKE_BUILD_TYPE=Debug
BINDING = -DHEADRACE_PYTHON=ON -DPython_EXECUTABLE="$(abspath $(PYTHON))"
TESTS = -DHEADRACE_TESTS=ON $(BINDING)
CTEST = ctest --output-on-failure --no-tests=error -j $(shell nproc) --test-dir
PYTEST = $(PYTHON) -m pytest -q -n auto $(PYTEST_ARGS)

.PHONY: all install package wheel demo test test-asan test-tsan test-arm test-install fuzz lint format bench clean
.NOTPARALLEL:

all:
	@scripts/setup.sh build
	$(CMAKE) -B build
	cmake --build build --target headrace shared

install: all
	DESTDIR="$(DESTDIR)" cmake --install build --prefix "$(PREFIX)"

package: all
	@scripts/setup.sh package
	scripts/package.sh build/headrace dist

wheel:
	@scripts/setup.sh wheel
	rm -rf build-wheel/plain dist/*.whl
	$(PYTHON) -m build --wheel --no-isolation --outdir build-wheel/plain -Cbuild-dir=build-wheel \
	    -Ccmake.define.HEADRACE_PORTABLE_WHEEL=ON
	$(PYTHON) -m auditwheel repair --wheel-dir dist build-wheel/plain/*.whl

demo: all
	@scripts/demo.sh

test:
	@scripts/setup.sh test
	$(CMAKE) -B build $(TESTS)
	cmake --build build
	$(CTEST) build
	$(PYTEST)

test-asan: SANITIZE = address,undefined
test-tsan: SANITIZE = thread
test-tsan: SELECT = -m threaded
test-asan test-tsan: test-%:
	@scripts/setup.sh test
	$(CMAKE) -B build-$* $(DEBUG) $(TESTS) -DHEADRACE_SANITIZE=$(SANITIZE)
	cmake --build build-$*
	scripts/without_aslr.sh $(CTEST) build-$*
	HEADRACE_BIN=build-$*/headrace scripts/without_aslr.sh $(PYTEST) $(SELECT)

test-arm:
	@scripts/setup.sh test arm
	scripts/test_arm.sh $(PYTHON) -DHEADRACE_WERROR=$(WERROR)

test-install:
	@scripts/setup.sh test wheel
	scripts/test_install.sh $(PYTHON)

fuzz:
	@scripts/setup.sh fuzz
	$(CMAKE) -B build-fuzz $(DEBUG) -DCMAKE_C_COMPILER=clang -DHEADRACE_FUZZ=ON \
	    -DHEADRACE_SANITIZE=address,undefined
	cmake --build build-fuzz --target fuzzers
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_SEED) $(FUZZ_TARGETS)

lint:
	@scripts/setup.sh lint
	$(CMAKE) -B build $(TESTS)
	@scripts/lint.sh $(CHECKS)

format:
	@scripts/setup.sh lint
	find include src python tests fuzz bench -name '*.[ch]' -o -name '*.inc' | xargs clang-format -i
	$(PYTHON) -m ruff format

bench:
	@scripts/setup.sh bench
	$(CMAKE) -B build $(BINDING)
	cmake --build build --target headrace native
	$(PYTHON) -m bench $(BENCH_ARGS)

clean:
	rm -rf build build-asan build-tsan build-arm build-fuzz build-wheel dist
