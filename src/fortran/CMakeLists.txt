# The Fortran libraries are C, so prebuilt programs run without a Fortran compiler. Only Godwit's own modules need one.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(tools ${PROJECT_SOURCE_DIR}/tools)
file(GLOB chapters CONFIGURE_DEPENDS ../api/*.c)
set(tables ${tools}/generate.py ${tools}/fortran_table.py fortran.table ../api/api.table ../abi/constants.table
    ${chapters})

# Names a library libNAME.so.VERSION, and puts it beside the ABI's C library, where it finds what it needs.
function(place_beside abi target name version)
    get_target_property(folder godwit_${abi} LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version} LIBRARY_OUTPUT_DIRECTORY ${folder}
                          BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
endfunction()

function(add_bindings abi name version)
    set(target godwit_${abi}_fortran)
    set(entries ${CMAKE_CURRENT_BINARY_DIR}/${abi}_entries.c)
    add_custom_command(OUTPUT ${entries} DEPENDS ${tools}/fortran_entries.py ${tables} VERBATIM
                       COMMAND Python3::Interpreter -B ${tools}/fortran_entries.py ${abi} ${entries})
    # A thousand functions that only pass arguments on gain nothing from more optimisation, which takes long.
    set_source_files_properties(${entries} PROPERTIES COMPILE_OPTIONS "-Og;-g0;-Wno-missing-prototypes;-fno-sanitize=all")
    add_library(${target} SHARED ${entries} convert.c callbacks.c ../base/memory.c ../base/error.c)
    target_include_directories(${target} PRIVATE ..)
    target_compile_definitions(${target} PRIVATE FORTRAN_FOR_${abi})
    target_compile_options(${target} PRIVATE -fplt) # binds only the functions that a program calls
    target_link_libraries(${target} PUBLIC godwit_${abi})
    place_beside(${abi} ${target} ${name} ${version})
endfunction()

# A library that only needs the bindings, for programs that ask for this soname.
function(add_soname abi name version)
    set(target godwit_${abi}_${name}_${version})
    add_library(${target} SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
    target_link_options(${target} PRIVATE LINKER:--no-as-needed)
    target_link_libraries(${target} PRIVATE godwit_${abi}_fortran)
    place_beside(${abi} ${target} ${name} ${version})
endfunction()
file(CONFIGURE OUTPUT empty.c CONTENT "")

add_bindings(mpich mpifort 12)
add_soname(mpich mpichfort 12) # Debian's
add_soname(mpich mpifort 0) # MVAPICH's
add_bindings(openmpi mpi_mpifh 40)
add_soname(openmpi mpi_usempi_ignore_tkr 40)
add_soname(openmpi mpi_usempif08 40)

find_program(GODWIT_GFORTRAN NAMES $ENV{FC} gfortran DOC "The gfortran that compiles the modules; OFF for none")
if(NOT GODWIT_GFORTRAN)
    message(WARNING "There is no gfortran, so mpifort, mpif.h and the Fortran modules are left out.")
    return()
endif()

set(include ${PROJECT_BINARY_DIR}/include)
add_custom_command(OUTPUT modules.F90 ${include}/mpif.h DEPENDS ${tools}/fortran_modules.py modules.F90.in ${tables}
                   COMMAND Python3::Interpreter -B ${tools}/fortran_modules.py ${include}/mpif.h modules.F90 VERBATIM)
add_custom_command(OUTPUT modules.o DEPENDS modules.F90 COMMAND_EXPAND_LISTS VERBATIM
                   COMMAND ${GODWIT_GFORTRAN} -c -O1 -fPIC -Wall -Wno-c-binding-type $<$<BOOL:${GODWIT_WERROR}>:-Werror>
                           -J${include} modules.F90 -o modules.o)
add_bindings(standard godwit-fortran 1)
target_sources(godwit_standard_fortran PRIVATE modules.o)
file(CREATE_LINK libgodwit-fortran.so.1 ${PROJECT_BINARY_DIR}/lib/libgodwit-fortran.so SYMBOLIC)
