# Short names for the CMake commands. OPTIONS goes to CMake, as in `make OPTIONS=-DGODWIT_LTO=OFF`.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)

PACKAGES = build-essential cmake pkg-config python3 libhwloc-dev libpmix-dev libcmocka-dev python3-pytest spin
CLUSTER_PACKAGES = openssh-server openssh-client iproute2 nftables tcpdump
SOURCES = $(shell find src tests examples bench -name '*.[ch]')

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all deps run test test-ssh install format lint clean

# Configures and builds, with the tests ON or OFF.
define build
cmake -S . -B "$(BUILD)" --log-level=WARNING -DBUILD_TESTING=$(1) $(OPTIONS)
+cmake --build "$(BUILD)" --parallel $(JOBS)
endef

all:
	$(call build,OFF)

deps:
	@tools/install-packages $(PACKAGES)

run: deps all
	"$(BUILD)/bin/mpicc" -O2 examples/heat.c -lm -o "$(BUILD)/heat"
	"$(BUILD)/bin/mpiexec" -n $$(nproc) "$(BUILD)/heat"

# TESTS goes to CTest, as in `make test TESTS='-R p2p'`.
test: deps
	$(call build,ON)
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error $(TESTS)

# Jobs across hosts that are network namespaces. It needs root.
test-ssh: deps
	@tools/install-packages $(CLUSTER_PACKAGES)
	$(call build,ON)
	TEST_PREFIX="$(abspath $(BUILD))" /usr/bin/python3 -B -m pytest -q -p no:cacheprovider \
	    tests/cluster/test_cluster.py $(wildcard tests/cluster/test_ssh*.py)

install: all
	DESTDIR="$(DESTDIR)" cmake --install "$(BUILD)" --prefix "$(PREFIX)"

format:
	clang-format -i $(SOURCES)
	ruff format .

# clang-tidy needs the generated headers and the tests' compile commands, hence the build.
lint:
	@clang-format --dry-run --Werror $(SOURCES)
	ruff format --check .
	ruff check .
	mypy
	python3 tools/check_layers.py src
	$(call build,ON)
	python3 tools/tidy.py "$(BUILD)"
	clang-tidy --quiet $(wildcard examples/*.c bench/*.c) -- -I"$(BUILD)/include"

clean:
	rm -rf "$(BUILD)"
