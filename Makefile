# Short names for the CMake commands. OPTIONS goes to CMake, as in `make OPTIONS=-DGODWIT_LTO=OFF`.
# BUILD is not taken from the environment, where conda's compilers give the name another meaning.
BUILD = build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 30
LAUNCHERS ?= $(HOME)/.cache/mpi-peers

PACKAGES = build-essential gfortran cmake pkg-config python3 libhwloc-dev libpmix-dev libfabric-dev libcmocka-dev python3-pytest spin iproute2
PACKAGES += help2man python3-matplotlib
TEST_PACKAGES = autoconf autoconf-archive automake chromium environment-modules meson valgrind
CLUSTER_PACKAGES = openssh-server openssh-client nftables tcpdump
SOURCES = $(shell find src tests examples bench -name '*.[ch]')

MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.PHONY: all deps run test test-tcp test-mixed test-ofi test-verbs test-ssh test-slurm test-gridengine test-hydra test-prrte coverage fuzz install format lint clean
.PHONY: programs test-ofi-quick test-peers test-prebuilt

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
	@tools/install-packages $(TEST_PACKAGES)
	$(call build,ON)
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error $(TESTS)

# Every MPI test again: over TCP alone, or with the ranks dealt over nodes that are all on this machine.
test-tcp test-mixed: test-%: deps
	$(call build,ON)
	ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error -C network -R '^$*/' $(TESTS)

# Every MPI test on libfabric's two software providers, under both matchings, and the mock of other providers; or a
# sample. LIBFABRIC=conda runs them on conda-forge's current version, which goes to LAUNCHERS and needs micromamba.
LIBFABRIC = system
FABRIC_FOLDER = $(abspath $(LAUNCHERS))/libfabric/lib
FABRIC_PATH = $(if $(filter conda,$(LIBFABRIC)),LD_LIBRARY_PATH="$(FABRIC_FOLDER)")
test-ofi: FABRIC_TESTS = -R '^(rx|fabric/)'
test-ofi-quick: FABRIC_TESTS = -L fabric_sample
test-ofi test-ofi-quick: deps
	$(if $(filter system conda,$(LIBFABRIC)),,$(error LIBFABRIC must be system or conda))
	$(call build,ON)
ifeq ($(LIBFABRIC),conda)
	@tools/install-programs "$(LAUNCHERS)" libfabric
	$(FABRIC_PATH) ldd "$(BUILD)/lib/godwit/ofi.so" | grep -F "$(FABRIC_FOLDER)/libfabric.so"
endif
	$(FABRIC_PATH) "$(BUILD)/bin/godwit-info" | grep "libfabric:"
	$(FABRIC_PATH) ctest --test-dir "$(BUILD)" --output-on-failure --no-tests=error -C network $(FABRIC_TESTS) $(TESTS)

# RC and UD on this machine's RDMA device. It builds nothing, so run `make test` first.
test-verbs:
	TEST_PREFIX="$(abspath $(BUILD))" /usr/bin/python3 -B -m pytest -q -p no:cacheprovider tests/verbs $(TESTS)

# Jobs across hosts that are network namespaces. They need root. Other launchers are put in LAUNCHERS.
test-ssh test-slurm test-gridengine test-hydra test-prrte: test-%: deps
	@tools/install-packages $(CLUSTER_PACKAGES)
	@tests/cluster/install-launcher $* "$(LAUNCHERS)"
	$(call build,ON)
	TEST_PREFIX="$(abspath $(BUILD))" TEST_LAUNCHERS="$(abspath $(LAUNCHERS))" /usr/bin/python3 -B -m pytest -q \
	    -p no:cacheprovider tests/cluster/test_cluster.py $(wildcard tests/cluster/test_$**.py)

# AArch64 under qemu-user. ARM=all builds everything and runs every MPI test.
ARM = quick
.PHONY: test-arm test-glibc
test-arm: deps
	@tools/install-packages gcc-aarch64-linux-gnu gfortran-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	cmake -S . -B "$(BUILD)" --log-level=WARNING $(OPTIONS)
	+cmake --build "$(BUILD)" --parallel $(JOBS) --target mpiexec
	+JOBS=$(JOBS) tests/platforms/arm "$(BUILD)" "$(BUILD)-arm" $(ARM) $(TESTS)

# The MPI tests on glibc 2.28, as RHEL 8 has. It needs micromamba.
test-glibc: deps
	+JOBS=$(JOBS) tests/platforms/glibc "$(BUILD)-glibc" $(TESTS)

# Runs the tests on a library that notes each function as it is first called, and lists those that none has called.
coverage:
	rm -rf "$(BUILD)-coverage/reached"
	$(MAKE) test BUILD="$(BUILD)-coverage" OPTIONS="-DGODWIT_COVERAGE=ON -DGODWIT_LTO=OFF $(OPTIONS)"
	tests/coverage/report "$(BUILD)-coverage"

# Other MPIs, and programs that were built for them, go to LAUNCHERS too. They take about 4 GB, and need micromamba.
programs:
	@tools/install-programs "$(LAUNCHERS)" mpich mvapich openmpi debian impi_rt gfortran python fft lammps applications

PREBUILT = TEST_PREFIX="$(abspath $(BUILD))" TEST_LAUNCHERS="$(abspath $(LAUNCHERS))" PYTHONPATH=bench:tests/commands \
    /usr/bin/python3 -B -m pytest -q -p no:cacheprovider

# Compares every constant, size and exported name with those of the other MPIs.
test-peers: deps all
	@tools/install-programs "$(LAUNCHERS)" mpich mvapich openmpi debian
	$(PREBUILT) tests/prebuilt/test_peers.py

# That, and runs the programs. TESTS goes to pytest, as in `make test-prebuilt TESTS='-k lammps'`.
test-prebuilt: deps all programs
	$(PREBUILT) tests/prebuilt $(TESTS)

# Runs each target in tests/fuzz, or those named in FUZZ, under libFuzzer. What it finds stays in the build folder.
FUZZ ?= $(filter-out driver,$(basename $(notdir $(wildcard tests/fuzz/*.c))))
fuzz: deps
	@tools/install-packages clang libclang-rt-dev
	cmake -S . -B "$(BUILD)-fuzz" --log-level=WARNING -DCMAKE_C_COMPILER=clang -DGODWIT_LTO=OFF -DGODWIT_LIBFUZZER=ON \
	    -DGODWIT_SANITIZE=address,undefined -DCMAKE_C_FLAGS=-fsanitize=fuzzer-no-link
	+cmake --build "$(BUILD)-fuzz" --parallel $(JOBS) --target fuzzers
	cd "$(BUILD)-fuzz/tests/fuzz" && for name in $(FUZZ); do mkdir -p corpus-$$name && \
	    ./fuzz_$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 corpus-$$name || exit; \
	done

install: all
	DESTDIR="$(DESTDIR)" cmake --install "$(BUILD)" --prefix "$(PREFIX)"

# Packages are built from a copy of the sources, and left in $(BUILD)-packages.
VERSION = $(shell sed -n 's/^project.Godwit VERSION \([0-9.]*\).*/\1/p' CMakeLists.txt)
.PHONY: deb conda test-clone test-deb test-conda

deb: deps
	@tools/install-packages debhelper
	rm -rf "$(BUILD)-packages/source" && mkdir -p "$(BUILD)-packages/source"
	cp -r CMakeLists.txt Makefile README.md bench docs examples packaging packaging/debian src tools "$(BUILD)-packages/source"
	printf 'godwit (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' $(VERSION) \
	    "$$(sed -n 's/^Maintainer: //p' packaging/debian/control)" "$$(date -R)" >"$(BUILD)-packages/source/debian/changelog"
	cd "$(BUILD)-packages/source" && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign

conda:
	@tools/install-packages pkg-config libpmix-dev
	micromamba create -q -y -p "$(abspath $(BUILD))-packages/tools" -c conda-forge rattler-build
	PACKAGE_VERSION=$(VERSION) PMIX_HEADERS=$$(pkg-config --variable=includedir pmix) \
	    "$(BUILD)-packages/tools/bin/rattler-build" build --recipe packaging/conda \
	    --channel conda-forge --output-dir "$(BUILD)-packages/conda"

# Each installs the last commit in one way, and uses it with the sources gone. test-deb needs root.
test-clone test-deb test-conda: test-%:
	tests/packages/run $*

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
