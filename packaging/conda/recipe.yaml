# For rattler-build. `make conda` runs it, and gives the version.
package:
  name: godwit
  version: ${{ env.get("PACKAGE_VERSION") }}

source:
  path: ../..

build:
  script:
    env:
      PMIX_HEADERS: ${{ env.get("PMIX_HEADERS") }}
    content:
      # conda-forge's libpmix holds no headers. The module uses only the stable part of PMIx's ABI, so the system's serve.
      - mkdir pmix && cp -rL "$PMIX_HEADERS"/. pmix
      - |
        printf '%s\n' "Name: pmix" "Description: PMIx" "Version: 5" "Cflags: -I$PWD/pmix" "Libs: -L$PREFIX/lib -lpmix" >pmix/pmix.pc
      - export PKG_CONFIG_PATH=$PWD/pmix:$PKG_CONFIG_PATH
      - cmake -B build $CMAKE_ARGS -DBUILD_TESTING=OFF -DGODWIT_PYTHON="/usr/bin/env python3"
      - cmake --build build --parallel $CPU_COUNT
      - cmake --install build

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ compiler("fortran") }}
    - ${{ stdlib("c") }}
    - cmake
    - help2man
    - make
    - pkg-config
    - python >=3.10
  host:
    # The last release whose package holds its headers. Later ones run what was built against it.
    - libfabric 1.22.*
    - libhwloc
    - libpmix 5.*
    # hwloc's pkg-config file names these.
    - libxml2-devel
    - zlib
  ignore_run_exports:
    from_package: [libfabric, libpmix, libxml2-devel, zlib]
  run:
    - libfabric >=1.22
    - libpmix >=5
    - matplotlib-base >=3.6
    - python >=3.10
  # These have an mpiexec too.
  run_constraints:
    - impi_rt <0.0a0
    - mpich <0.0a0
    - mvapich <0.0a0
    - openmpi <0.0a0

tests:
  - script:
      - godwit-bench latency --rounds 1 --sizes 8 -n 2

about:
  summary: A small, fast MPI 5.0 library that also runs programs built for MPICH or Open MPI
