# What lets build systems, shells and man find Godwit. Each file works out the prefix from its own place.
set(prefix ${PROJECT_BINARY_DIR})

# The other names are those that projects ask pkg-config for: Debian's for any MPI, and the only ones that Meson knows.
function(add_pkg_config name libraries)
    configure_file(godwit.pc.in ${prefix}/lib/pkgconfig/${name}.pc @ONLY)
    foreach(link IN LISTS ARGN)
        file(CREATE_LINK ${name}.pc ${prefix}/lib/pkgconfig/${link}.pc SYMBOLIC)
    endforeach()
endfunction()
add_pkg_config(godwit -lmpi_abi mpi mpi-c mpi-cxx ompi-c ompi-cxx)
if(GODWIT_GFORTRAN)
    add_pkg_config(godwit-fortran "-lgodwit-fortran -lmpi_abi" mpi-fort ompi-fort)
endif()

include(CMakePackageConfigHelpers)
configure_file(GodwitConfig.cmake ${prefix}/lib/cmake/Godwit/GodwitConfig.cmake COPYONLY)
write_basic_package_version_file(${prefix}/lib/cmake/Godwit/GodwitConfigVersion.cmake COMPATIBILITY SameMajorVersion)
configure_file(modulefile.in ${prefix}/share/modulefiles/godwit/${PROJECT_VERSION} @ONLY)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/godwit)
install(FILES ../README.md DESTINATION share/doc/godwit)

find_program(GODWIT_HELP2MAN help2man)
if(NOT GODWIT_HELP2MAN)
    message(NOTICE "help2man was not found, so there will be no manual pages.")
    return()
endif()

# A page is the command's own help. Any further arguments are commands that share it.
function(add_manual name command help_option summary)
    set(folder ${prefix}/share/man/man1)
    file(MAKE_DIRECTORY ${folder})
    add_custom_command(
        OUTPUT ${folder}/${name}.1 DEPENDS ${prefix}/bin/${name} ${manual_sources_${name}} see-also.h2m VERBATIM
        COMMAND ${GODWIT_HELP2MAN} --no-info --name ${summary} --help-option=${help_option} --manual Godwit
                --version-string ${PROJECT_VERSION} --source "Godwit ${PROJECT_VERSION}"
                --include ${CMAKE_CURRENT_SOURCE_DIR}/see-also.h2m --output ${folder}/${name}.1 ${command}
        WORKING_DIRECTORY ${prefix}/bin)
    target_sources(manuals PRIVATE ${folder}/${name}.1)
    foreach(link IN LISTS ARGN)
        file(CREATE_LINK ${name}.1 ${folder}/${link}.1 SYMBOLIC)
    endforeach()
endfunction()

add_custom_target(manuals ALL)
add_dependencies(manuals mpiexec mpicc godwit-info)
file(GLOB manual_sources_godwit-bench ../bench/godwit_bench/*.py)
add_manual(mpiexec ./mpiexec --help "run an MPI job" mpirun mpiexec.hydra)
get_property(wrapper_names GLOBAL PROPERTY wrapper_names)
list(REMOVE_ITEM wrapper_names mpicc)
add_manual(mpicc ./mpicc --showme:help "compile and link an MPI program" ${wrapper_names})
add_manual(godwit-info ./godwit-info --help "show Godwit's settings")
add_manual(godwit-bench "'${Python3_EXECUTABLE}' ./godwit-bench" --help "measure an MPI library")
