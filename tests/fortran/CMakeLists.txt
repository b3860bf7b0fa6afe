# Fortran programs, built with mpifort. A line "! bindings: ..." lists those to build one for, "! run: RANKS" gives
# its job, and a C file of the same name is linked in.
if(NOT GODWIT_GFORTRAN)
    return()
endif()

set(strict -Wall -Werror -Wno-unused-dummy-argument)
set(flags_module ${strict})
set(flags_f08 ${strict})
# Without interfaces, gfortran complains of buffers of different types, and no narrower flag quiets it.
set(flags_header -fallow-argument-mismatch -w)

# Adds OUTPUT to `programs`. What follows WITH goes to mpifort.
function(compile_fortran output binding source)
    cmake_parse_arguments(PARSE_ARGV 3 more "" "" "WITH;DEPENDS")
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${output}.modules)
    add_custom_command(OUTPUT ${output} DEPENDS ${source} binding.inc ${more_DEPENDS} mpifort godwit_standard_fortran
                       COMMAND ${CMAKE_COMMAND} -E env GODWIT_FC=${GODWIT_GFORTRAN} ${CMAKE_CROSSCOMPILING_EMULATOR}
                               $<TARGET_FILE:mpifort> -O1
                               ${flags_${binding}} -ffree-line-length-none -DBINDING_${binding} -J${output}.modules
                               ${source} ${more_WITH} -o ${output}
                       VERBATIM)
    set(programs ${programs} ${output} PARENT_SCOPE)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS *.F90 *.f)
list(FILTER sources EXCLUDE REGEX "/(aborts|foreign|plugin).F90$")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
foreach(source IN LISTS sources)
    get_filename_component(name ${source} NAME_WE)
    file(READ ${source} text)
    string(REGEX MATCH "! run: ([0-9]+)\n! bindings: ([^\n]+)" _ "${text}")
    set(ranks ${CMAKE_MATCH_1})
    string(REPLACE " " ";" bindings ${CMAKE_MATCH_2})
    set(objects "")
    set(c_half "")
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${name}.c)
        set(c_half fortran_${name}_c)
        add_library(${c_half} OBJECT ${name}.c)
        target_link_libraries(${c_half} PRIVATE godwit_standard)
        set_target_properties(${c_half} PROPERTIES C_VISIBILITY_PRESET default)
        set(objects $<TARGET_OBJECTS:${c_half}>)
    endif()
    foreach(binding IN LISTS bindings)
        set(program ${name}_${binding})
        compile_fortran(${program} ${binding} ${source} WITH ${objects} DEPENDS ${c_half} ${objects})
        add_job(fortran/${name}/${binding} ${ranks} COMMAND ./${program})
    endforeach()
    if(NOT name MATCHES "^(callbacks|conversions|objects|sections)$")
        continue()
    endif()
    # Handles, statuses and the special addresses differ under --abi.
    foreach(abi mpich openmpi)
        foreach(binding IN LISTS bindings)
            set(program ${name}_${binding}_${abi})
            compile_fortran(${program} ${binding} ${source} WITH --abi ${abi} -O0 DEPENDS godwit_${abi}_fortran)
            add_test(NAME fortran/${name}/${binding}/${abi} COMMAND mpiexec --timeout 120 -n ${ranks} ./${program})
        endforeach()
    endforeach()
endforeach()

if(GODWIT_SANITIZE)
    set(sanitize -fsanitize=${GODWIT_SANITIZE})
endif()
# The same for a source that binds the symbols of another MPI. Any further arguments go to gfortran.
function(compile_foreign output abi source)
    set(library godwit_${abi}_fortran)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${output}.modules)
    add_custom_command(OUTPUT ${output} DEPENDS ${source} binding.inc theirs.inc ${library} COMMAND_EXPAND_LISTS VERBATIM
                       COMMAND ${GODWIT_GFORTRAN} ${strict} -Wno-c-binding-type -DABI_${abi} -J${output}.modules
                               ${sanitize} ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/${source} $<TARGET_FILE:${library}>
                               -Wl,-rpath,$<TARGET_FILE_DIR:${library}> -o ${output})
    set(programs ${programs} ${output} PARENT_SCOPE)
endfunction()

foreach(abi mpich openmpi)
    set(program foreign_${abi})
    compile_foreign(${program} ${abi} foreign.F90)
    compile_foreign(first_${abi}.so ${abi} plugin.F90 -shared -fPIC -fuse-ld=gold)
    compile_foreign(second_${abi}.so ${abi} plugin.F90 -shared -fPIC -fuse-ld=gold)
    add_test(NAME fortran/foreign/${abi} COMMAND mpiexec --timeout 120 -n 1 ./${program})
endforeach()

compile_fortran(aborts f08 ${CMAKE_CURRENT_SOURCE_DIR}/aborts.F90)
add_test(NAME fortran/aborts COMMAND ./aborts)
set_tests_properties(fortran/aborts PROPERTIES TIMEOUT 120)

add_executable(fortran_plugins plugins.c)
target_link_libraries(fortran_plugins PRIVATE ${CMAKE_DL_LIBS})
# gold, like lld, leaves copies of the common blocks in a library. The first that is loaded decides which ones count.
foreach(linker gold bfd)
    foreach(binding header module f08)
        compile_fortran(plugin_${binding}_${linker}.so ${binding} ${CMAKE_CURRENT_SOURCE_DIR}/plugin.F90
                        WITH -shared -fPIC -fuse-ld=${linker})
        list(APPEND plugins ./plugin_${binding}_${linker}.so)
    endforeach()
endforeach()
add_test(NAME fortran/plugins COMMAND mpiexec --timeout 120 -n 1 ./fortran_plugins ${plugins})
list(REVERSE plugins)
add_test(NAME fortran/plugins/reversed COMMAND mpiexec --timeout 120 -n 1 ./fortran_plugins ${plugins})
foreach(abi mpich openmpi)
    add_test(NAME fortran/plugins/${abi}
             COMMAND mpiexec --timeout 120 -n 1 ./fortran_plugins ./first_${abi}.so ./second_${abi}.so)
endforeach()

add_test(NAME fortran/kinds COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_kinds.py)
set_tests_properties(fortran/kinds PROPERTIES ENVIRONMENT "TEST_PREFIX=${PROJECT_BINARY_DIR};GODWIT_FC=${GODWIT_GFORTRAN}")

add_custom_target(fortran_tests ALL DEPENDS ${programs})
