# These tests need root and more packages, so the Makefile's test-* targets run them, and CTest does not.
foreach(abi standard mpich)
    add_mpi_program(${CMAKE_CURRENT_SOURCE_DIR}/launched.c ${abi})
endforeach()
add_mpi_program(${CMAKE_CURRENT_SOURCE_DIR}/rounds.c standard)
