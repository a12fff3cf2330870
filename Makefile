# Every target sets up what it needs. See README.md.
ENV := $(CURDIR)/.conda
PEERS := $(CURDIR)/.conda-peers
export PATH := $(ENV)/bin:$(PATH)
export AWS_EC2_METADATA_DISABLED := true
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_NOHASHDIR := true

VERSION = $(shell awk '/^project.headrace/ { print $$3 }' CMakeLists.txt)
BENCH_DIR ?= build/bench
FUZZ_SECONDS ?= 600
PREFIX ?= $(HOME)/.local
ROUTES ?= make pip conda
# The wheel for 3.12 serves every later Python too.
WHEEL_PYTHONS ?= 3.11 3.12

.PHONY: all environment demo test soak sanitize lint format docs bench fuzz install wheel package check-install check-wheel check-container arm-check gpu-check clean

all: build/build.ninja
	$(ENV)/bin/cmake --build --preset release --target headrace _engine
	$(ENV)/bin/python -m compileall -q build/python

environment: $(ENV)/.clients $(ENV)/torch/.ready

$(ENV)/.ready: environment.yml
	scripts/create-env.sh $< $(ENV)
	touch $@

# The smaller environments, inside the main one.
$(ENV)/arm-libraries/.ready: export CONDA_SUBDIR := linux-aarch64
$(ENV)/%/.ready: packaging/%.yml $(ENV)/.ready
	scripts/create-env.sh $< $(@D)
	touch $@

$(ENV)/.clients: tests/requirements.txt tests/reference-requirements.txt $(ENV)/.ready
	$(ENV)/bin/pip install --quiet --no-deps --requirement tests/requirements.txt
	$(ENV)/bin/pip install --quiet --requirement tests/reference-requirements.txt
	touch $@

$(PEERS)/.ready: bench/environment.yml
	scripts/create-env.sh $< $(PEERS)
	touch $@

$(PEERS)/torch/.ready: bench/torch-environment.yml $(PEERS)/.ready
	scripts/create-env.sh $< $(@D)
	touch $@

build/build.ninja: $(ENV)/.ready CMakePresets.json
	$(ENV)/bin/cmake --preset release
	echo $(CURDIR)/build/python >"$$($(ENV)/bin/python -c 'import site; print(site.getsitepackages()[0])')/headrace.pth"
	touch $@

demo: all
	scripts/demo.sh $(THREADS)

test: build/build.ninja $(ENV)/.clients $(ENV)/torch/.ready
	$(ENV)/bin/cmake --build --preset release
	build/bin/core_tests --gtest_brief=1
	$(ENV)/bin/pytest -n auto

soak: build/build.ninja $(ENV)/.clients
	$(ENV)/bin/cmake --build --preset release
	HEADRACE_SOAK=1 $(ENV)/bin/pytest -n auto -m soak

sanitize: all $(ENV)/.clients
	scripts/sanitize.sh

CXX_FILES = $(shell find apps examples include python src tests -name '*.cc' -o -name '*.cu' -o -name '*.h')

lint: build/build.ninja
	$(ENV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(ENV)/bin/ruff check
	$(ENV)/bin/ruff format --check
	$(ENV)/bin/mypy
	$(ENV)/bin/actionlint
	$(ENV)/bin/python scripts/check_includes.py
	$(ENV)/bin/python scripts/check_private_names.py
	$(ENV)/bin/python scripts/check_mentions.py
	$(ENV)/bin/python scripts/tidy.py

format: $(ENV)/.ready
	$(ENV)/bin/clang-format -i $(CXX_FILES)
	$(ENV)/bin/ruff format

docs: all
	$(ENV)/bin/python scripts/options_page.py build/bin/headrace docs/options.md
	$(ENV)/bin/python scripts/python_options.py python/headrace/_options.py

bench: all $(PEERS)/torch/.ready
	$(PEERS)/bin/python bench/run.py $(BENCH_DIR) $(BENCH_ARGS)

fuzz: $(ENV)/.ready
	scripts/fuzz.sh $(FUZZ_SECONDS) $(FUZZ_TARGETS)

install: build/build.ninja
	$(ENV)/bin/cmake --build --preset release --target headrace
	$(ENV)/bin/cmake --install build --component native --strip --prefix "$(abspath $(PREFIX))"

wheel: build/build.ninja $(ENV)/python311/.ready
	for python in $(WHEEL_PYTHONS); do HEADRACE_WHEEL_PYTHON=$$python $(ENV)/bin/python -m hatchling build --target wheel || exit; done

package: $(ENV)/.ready
	HEADRACE_VERSION=$(VERSION) $(ENV)/bin/rattler-build build --recipe packaging/recipe.yaml --channel conda-forge --output-dir dist

check-install:
	scripts/check-install.sh $(ROUTES)

check-wheel: wheel $(ENV)/.clients
	$(ENV)/bin/pytest -n auto tests/install/test_wheels.py

check-container: wheel $(ENV)/.clients
	$(ENV)/bin/pytest tests/install/test_container.py

arm-check: all $(ENV)/.clients $(ENV)/arm-toolchain/.ready $(ENV)/arm-libraries/.ready
	$(ENV)/bin/cmake --preset arm
	$(ENV)/bin/cmake --build --preset arm
	$(ENV)/bin/pytest -n auto tests/arm/test_arm.py

# With the machine's own compiler and CMake.
gpu-check: export PATH := $(subst $(ENV)/bin:,,$(PATH))
gpu-check:
	scripts/gpu-check.sh $(GPU_CHECK_ROWS)

clean:
	rm -rf build
