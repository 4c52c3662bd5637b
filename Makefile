# `make` builds build/quire and the Python package, with tools and libraries from .conda/.
#
#   make demo [DATA=any.parquet]   convert a sample, compare its size, query and search it
#   make test                      all tests
#   make test-packages             install each package elsewhere; run Spark (needs Java) and Dask
#   make wheel                     a self-contained wheel in dist/
#   make lint                      clang-format, clang-tidy, ruff and mypy
#   make asan, make tsan           the C++ tests under the sanitizers
#   make fuzz [TARGETS=sql]        libFuzzer on each parser, for ten minutes
#   make bench CORPUS=folder       measure beside the peers, and write docs/benchmarks.md

ENV := $(CURDIR)/.conda
LINT := $(CURDIR)/.conda-lint
S3 := $(CURDIR)/.conda-s3
PYTHON := $(ENV)/bin/python
TARGETS ?= footer pages indexes manifest sql search text
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

export PATH := $(ENV)/bin:$(PATH)
export CC := $(ENV)/bin/gcc
export CXX := $(ENV)/bin/g++
export CMAKE_PREFIX_PATH := $(ENV)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
export CCACHE_BASEDIR ?= $(CURDIR)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export CTEST_PARALLEL_LEVEL := $(JOBS)
export AWS_EC2_METADATA_DISABLED := true

.PHONY: build demo test test-packages wheel lint asan tsan fuzz bench clean
.NOTPARALLEL:

build: build/build.ninja
	cmake --build --preset release --target quire_cli quire_python quire_cluster_cli

demo: build
	$(PYTHON) tools/setup/demo.py $(if $(DATA),"$(DATA)")

test: build/build.ninja $(S3)/.ready
	cmake --build --preset release
	ctest --preset release
	$(PYTHON) -m pytest -q

test-packages: build build/packages/.ready
	PATH=$(CURDIR)/build/packages/bin:$$PATH python -m pytest -q -m 'package or engine'

wheel: build build/packages/.ready
	CMAKE_CXX_COMPILER_LAUNCHER='$(PYTHON);-S;$(CURDIR)/tools/setup/as_checkout.py' \
		PATH=$(CURDIR)/build/packages/bin:$$PATH python tools/setup/build_wheel.py . dist

# Clang must see the headers and the standard library that GCC uses.
CLANG_FLAGS = --no-default-config -isystem$(ENV)/include --gcc-toolchain=$(ENV) \
	--target=$(shell $(CXX) -dumpmachine) --sysroot=$(shell $(CXX) -print-sysroot)
TIDY_FLAGS = $(CLANG_FLAGS) -DHWY_COMPILE_ONLY_STATIC -w

asan tsan: %: build-%/build.ninja
	cmake --build --preset $@ --target quire_tests
	ctest --preset $@

fuzz: build-asan/build.ninja
	cmake --build --preset asan --target fuzzer
	for target in $(TARGETS); do \
		ARROW_DEFAULT_MEMORY_POOL=system build-asan/fuzzer build-asan/corpus/$$target \
			-max_total_time=600 -timeout=30 -rss_limit_mb=6000 -artifact_prefix=build-asan/ || exit; \
	done

lint: build/build.ninja $(LINT)/.ready
	git ls-files '*.cc' '*.h' | xargs $(LINT)/bin/clang-format --dry-run --Werror
	$(LINT)/bin/ruff format --check
	$(LINT)/bin/ruff check
	$(LINT)/bin/mypy
	cmake --build --preset release --target quire_schemas
	$(LINT)/bin/run-clang-tidy -p build -j $(JOBS) -quiet -config-file .clang-tidy \
		-clang-tidy-binary $(LINT)/bin/clang-tidy $(addprefix -extra-arg=,$(TIDY_FLAGS)) '^(?!.*/nanobind/)'
	$(LINT)/bin/clang-tidy --quiet examples/*/*.cc -- -std=c++20 -Iinclude $(TIDY_FLAGS)

bench: build $(S3)/.ready build/peers/.ready
	cmake --build --preset release --target quire_benchmarks
	build/peers/bin/python -m tools.bench all --corpus "$(CORPUS)" $(if $(RESUME),--resume)

clean:
	rm -rf build build-asan build-tsan

build/build.ninja: $(ENV)/.ready
	cmake --preset release -DPython_EXECUTABLE=$(PYTHON)
	echo $(CURDIR)/build/python > "$$($(PYTHON) -c 'import site; print(site.getsitepackages()[0])')/quire.pth"
	touch $@

build-asan/build.ninja build-tsan/build.ninja: build-%/build.ninja: $(ENV)/.ready $(LINT)/.ready
	CXX=$(LINT)/bin/clang++ CXXFLAGS="$(CLANG_FLAGS)" LDFLAGS="-fuse-ld=mold -Wl,-rpath,$(ENV)/lib" \
		cmake --preset $*
	touch $@

# The peers stay out of the project's own environment. Lucene and some data sets are Debian's.
BENCH_DEBS := liblucene8-java dataset-fashion-mnist logstalgia perl-doc vsearch-examples wordnet-base
build/peers/.ready: tools/bench/requirements.txt tools/bench/data/requirements.txt $(ENV)/.ready
	$(PYTHON) -m venv --system-site-packages build/peers
	build/peers/bin/pip install --quiet --requirement $<
	build/peers/bin/pip install --quiet --no-deps --no-compile --requirement $(word 2,$^)
	rm -rf build/peers/debian && mkdir build/peers/debian
	cd build/peers/debian && apt-get download $(BENCH_DEBS) && \
		for package in *.deb; do dpkg-deb -x $$package . && rm $$package || exit; done
	touch $@

build/packages/.ready: pyproject.toml $(ENV)/.ready
	$(PYTHON) -m venv --system-site-packages build/packages
	build/packages/bin/pip install --quiet --no-compile --group packages
	touch $@

$(ENV)/.ready: environment.yml
	python3 tools/setup/create_environment.py $< $(ENV)
	touch $@

$(LINT)/.ready: .ci/lint-environment.yml
	python3 tools/setup/create_environment.py $< $(LINT)
	touch $@

$(S3)/.ready: .ci/s3-environment.yml
	python3 tools/setup/create_environment.py $< $(S3)
	touch $@
