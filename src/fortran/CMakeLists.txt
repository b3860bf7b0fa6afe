# The Fortran libraries are C, so prebuilt programs run without a Fortran compiler. Only Godwit's own modules need one.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
set(tools ${PROJECT_SOURCE_DIR}/tools)
file(GLOB chapters CONFIGURE_DEPENDS ../api/*.c)
set(tables ${tools}/generate.py ${tools}/fortran_table.py ${tools}/fortran_entries.py ${tools}/fortran_foreign.py
    fortran.table ../api/api.table ../abi/constants.table
    ${chapters})

# Has tools/fortran_KIND.py write a source of the ABI's library. Any further arguments are flags to compile it with.
function(add_generated abi kind)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/${abi}_${kind}.c)
    add_custom_command(OUTPUT ${source} DEPENDS ${tools}/fortran_${kind}.py ${tables} VERBATIM
                       COMMAND Python3::Interpreter -B ${tools}/fortran_${kind}.py ${abi} ${source})
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN};-g0;-Wno-missing-prototypes;-fno-sanitize=all")
    target_sources(godwit_${abi}_fortran PRIVATE ${source})
endfunction()

# Builds libNAME.so.VERSION beside the ABI's C library. Any further arguments are other names for it.
function(add_bindings abi name version)
    set(target godwit_${abi}_fortran)
    add_library(${target} SHARED convert.c callbacks.c descriptor.c kinds.c sections.c sentinels.c
                ../base/memory.c ../base/error.c)
    # A thousand functions that only pass arguments on gain nothing from more optimisation, which takes long.
    add_generated(${abi} entries -Og)
    add_generated(${abi} descriptors -O1) # which wins back what the descriptors cost
    target_include_directories(${target} PRIVATE ..)
    target_compile_definitions(${target} PRIVATE FORTRAN_FOR_${abi})
    target_compile_options(${target} PRIVATE -fplt) # binds only the functions that a program calls
    target_link_libraries(${target} PUBLIC godwit_${abi} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
    get_target_property(folder godwit_${abi} LIBRARY_OUTPUT_DIRECTORY)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SUFFIX .so.${version}
                          LIBRARY_OUTPUT_DIRECTORY ${folder} BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
    foreach(link IN LISTS ARGN)
        file(CREATE_LINK lib${name}.so.${version} ${folder}/${link} SYMBOLIC)
    endforeach()
endfunction()

add_bindings(mpich mpifort 12 libmpichfort.so.12 libmpifort.so.0)
add_bindings(openmpi mpi_mpifh 40 libmpi_usempi_ignore_tkr.so.40 libmpi_usempif08.so.40)

find_program(GODWIT_GFORTRAN NAMES $ENV{FC} gfortran DOC "The gfortran that compiles the modules; OFF for none")
if(NOT GODWIT_GFORTRAN)
    message(WARNING "There is no gfortran, so mpifort, mpif.h and the Fortran modules are left out.")
    return()
endif()

# Adds the ABI's mpif.h and modules, in the folder `include`.
function(add_modules abi include)
    set(modules ${abi}_modules)
    add_custom_command(OUTPUT ${include}/mpif.h DEPENDS ${tools}/fortran_header.py ${tools}/fortran_modules.py ${tables}
                       COMMAND Python3::Interpreter -B ${tools}/fortran_header.py ${abi} ${include} VERBATIM)
    add_custom_command(OUTPUT ${modules}.F90 DEPENDS ${tools}/fortran_modules.py modules.F90.in ${tables}
                       COMMAND Python3::Interpreter -B ${tools}/fortran_modules.py ${abi} ${modules}.F90 VERBATIM)
    add_custom_command(OUTPUT ${modules}.o DEPENDS ${modules}.F90 ${include}/mpif.h COMMAND_EXPAND_LISTS VERBATIM
                       BYPRODUCTS ${include}/mpi.mod ${include}/mpi_f08.mod ${include}/godwit_mpi_types.mod
                                  ${include}/godwit_mpi_blocking.mod
                       COMMAND ${GODWIT_GFORTRAN} -c -O1 -fPIC -Wall -Wno-c-binding-type
                               $<$<BOOL:${GODWIT_WERROR}>:-Werror> -J${include} ${modules}.F90 -o ${modules}.o)
    target_sources(godwit_${abi}_fortran PRIVATE ${modules}.o)
endfunction()

add_bindings(standard godwit-fortran 1 libgodwit-fortran.so)
add_modules(standard ${PROJECT_BINARY_DIR}/include)
add_modules(mpich ${PROJECT_BINARY_DIR}/lib/godwit/mpich/include)
add_modules(openmpi ${PROJECT_BINARY_DIR}/lib/godwit/openmpi/include)
