# For rattler-build. `make conda` runs it, and gives the version.
package:
  name: godwit
  version: ${{ env.get("PACKAGE_VERSION") }}

source:
  path: ../..

build:
  script:
    - make install PREFIX="$PREFIX" OPTIONS="$CMAKE_ARGS -DGODWIT_PYTHON='/usr/bin/env python3'"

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
    - libfabric
    - libhwloc
    - libpmix
  run:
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
