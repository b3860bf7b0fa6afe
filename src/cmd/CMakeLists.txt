set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

file(GLOB mpiexec_sources CONFIGURE_DEPENDS mpiexec/*.c)
add_executable(mpiexec ${mpiexec_sources} prefix.c swap.c)
target_link_libraries(mpiexec PRIVATE godwit_core PkgConfig::hwloc)
add_dependencies(mpiexec godwit_audit)
add_custom_command(TARGET mpiexec POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink mpiexec
                   ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpirun)

# Any further argument is a library to link before the C one.
function(add_wrapper name setting)
    add_executable(${name} wrapper.c prefix.c)
    target_compile_definitions(${name} PRIVATE COMPILER_SETTING=${setting} SANITIZERS="${GODWIT_SANITIZE}"
                               BINDINGS="${ARGN}")
    target_link_libraries(${name} PRIVATE godwit_core)
endfunction()
add_wrapper(mpicc c_compiler)
add_wrapper(mpicxx cxx_compiler)
add_custom_command(TARGET mpicxx POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink mpicxx
                   ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/mpic++)
if(GODWIT_GFORTRAN)
    add_wrapper(mpifort fortran_compiler godwit-fortran)
    add_custom_command(TARGET mpifort POST_BUILD WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                       COMMAND ${CMAKE_COMMAND} -E create_symlink mpifort mpif90
                       COMMAND ${CMAKE_COMMAND} -E create_symlink mpifort mpif77)
endif()

add_executable(godwit-info info.c prefix.c swap.c)
target_link_libraries(godwit-info PRIVATE godwit_core)

add_subdirectory(bench)
