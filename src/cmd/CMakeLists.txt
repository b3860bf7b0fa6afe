set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

file(GLOB mpiexec_sources CONFIGURE_DEPENDS mpiexec/*.c)
add_executable(mpiexec ${mpiexec_sources} prefix.c swap.c)
target_link_libraries(mpiexec PRIVATE godwit_core PkgConfig::hwloc util)
add_dependencies(mpiexec godwit_audit)
foreach(name mpirun mpiexec.hydra)
    add_custom_command(TARGET mpiexec POST_BUILD COMMAND ${CMAKE_COMMAND} -E create_symlink mpiexec
                       ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
endforeach()

# Any further arguments are other names for it.
function(add_wrapper name language)
    add_executable(${name} wrapper.c prefix.c)
    target_compile_definitions(${name} PRIVATE LANGUAGE=${language} SANITIZERS="${GODWIT_SANITIZE}")
    target_link_libraries(${name} PRIVATE godwit_core)
    foreach(link IN LISTS ARGN)
        add_custom_command(TARGET ${name} POST_BUILD WORKING_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}
                           COMMAND ${CMAKE_COMMAND} -E create_symlink ${name} ${link})
    endforeach()
    set_property(GLOBAL APPEND PROPERTY wrapper_names ${name} ${ARGN})
endfunction()
add_wrapper(mpicc C mpigcc mpicc_abi)
add_wrapper(mpicxx CXX mpic++ mpiCC mpigxx mpicxx_abi)
if(GODWIT_GFORTRAN)
    add_wrapper(mpifort FORTRAN mpif90 mpif77 mpifc)
endif()

add_executable(godwit-info info.c prefix.c swap.c)
target_link_libraries(godwit-info PRIVATE godwit_core)
