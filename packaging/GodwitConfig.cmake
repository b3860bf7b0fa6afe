# find_package(Godwit) gives Godwit::MPI for C and C++, Godwit::Fortran if it was built, and Godwit::mpiexec.
if(TARGET Godwit::MPI)
    return()
endif()
get_filename_component(Godwit_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(Godwit_PREFIX "${Godwit_PREFIX}/../../.." ABSOLUTE)

add_library(Godwit::MPI SHARED IMPORTED)
set_target_properties(Godwit::MPI PROPERTIES
    IMPORTED_LOCATION "${Godwit_PREFIX}/lib/libmpi_abi.so" INTERFACE_INCLUDE_DIRECTORIES "${Godwit_PREFIX}/include")
if(EXISTS "${Godwit_PREFIX}/lib/libgodwit-fortran.so")
    add_library(Godwit::Fortran SHARED IMPORTED)
    set_target_properties(Godwit::Fortran PROPERTIES
        IMPORTED_LOCATION "${Godwit_PREFIX}/lib/libgodwit-fortran.so" INTERFACE_LINK_LIBRARIES Godwit::MPI)
endif()
add_executable(Godwit::mpiexec IMPORTED)
set_target_properties(Godwit::mpiexec PROPERTIES IMPORTED_LOCATION "${Godwit_PREFIX}/bin/mpiexec")
