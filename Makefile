# Every target sets up what it needs. See README.md.
ENV := $(CURDIR)/.conda
PEERS := $(CURDIR)/.conda-peers
export PATH := $(ENV)/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true

BENCH_DIR ?= build/bench
FUZZ_SECONDS ?= 600

.PHONY: all demo test sanitize lint format bench fuzz clean

all: build/build.ninja
	$(ENV)/bin/cmake --build --preset release --target headrace

$(ENV)/.ready: environment.yml
	scripts/create-env.sh $< $(ENV)
	touch $@

$(PEERS)/.ready: bench/environment.yml
	scripts/create-env.sh $< $(PEERS)
	touch $@

build/build.ninja: $(ENV)/.ready CMakePresets.json
	$(ENV)/bin/cmake --preset release
	touch $@

demo: all
	scripts/demo.sh

test: build/build.ninja
	$(ENV)/bin/cmake --build --preset release
	build/bin/core_tests --gtest_brief=1
	$(ENV)/bin/pytest -n auto

# ThreadSanitizer cannot start under the address randomisation of recent kernels.
sanitize: $(ENV)/.ready
	$(ENV)/bin/cmake --preset asan
	$(ENV)/bin/cmake --build --preset asan
	build/asan/bin/core_tests --gtest_brief=1
	$(ENV)/bin/cmake --preset tsan
	$(ENV)/bin/cmake --build --preset tsan
	$$(setarch -R true 2>/dev/null && echo setarch -R) build/tsan/bin/core_tests --gtest_brief=1

CXX_FILES = $(shell find apps include src tests -name '*.cc' -o -name '*.h')

lint: build/build.ninja
	$(ENV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(ENV)/bin/ruff check
	$(ENV)/bin/ruff format --check
	$(ENV)/bin/mypy
	$(ENV)/bin/python scripts/check_includes.py
	$(ENV)/bin/python scripts/tidy.py

format: $(ENV)/.ready
	$(ENV)/bin/clang-format -i $(CXX_FILES)
	$(ENV)/bin/ruff format

bench: all $(PEERS)/.ready
	$(PEERS)/bin/python bench/run.py $(BENCH_DIR) $(BENCH_ARGS)

fuzz: $(ENV)/.ready
	scripts/fuzz.sh $(FUZZ_SECONDS)

clean:
	rm -rf build
