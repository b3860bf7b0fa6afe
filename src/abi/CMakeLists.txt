file(GLOB chapters CONFIGURE_DEPENDS ../api/*.c)
set(generator ${PROJECT_SOURCE_DIR}/tools/generate.py)

# Builds godwit_ABI as FOLDER/libNAME.so.VERSION, with its mpi.h in INCLUDE; both are relative to the prefix.
function(add_abi abi folder name version include)
    set(target godwit_${abi})
    set(generated ${CMAKE_CURRENT_BINARY_DIR}/${abi})
    set(header ${PROJECT_BINARY_DIR}/${include}/mpi.h)
    file(GLOB own_sources CONFIGURE_DEPENDS ${abi}/*.c)
    add_custom_command(
        OUTPUT ${generated}/entries.c ${generated}/bodies.h ${generated}/objects.h ${header}
        COMMAND Python3::Interpreter ${generator} ${abi} ${header} ${generated}
        DEPENDS ${generator} ../api/api.table constants.table mpi.h.in ${abi}/types.h.in ${chapters}
        VERBATIM)

    add_library(${target} SHARED ${generated}/entries.c handles.c loading.c ${own_sources} ${chapters})
    target_include_directories(${target} PUBLIC ${PROJECT_BINARY_DIR}/${include} PRIVATE ${abi} ${generated})
    target_link_libraries(${target} PRIVATE godwit_core)
    add_dependencies(${target} godwit_hwloc)
    target_compile_options(${target} PRIVATE -fno-semantic-interposition)
    target_link_options(${target} PRIVATE -fdata-sections LINKER:--as-needed,--sort-section=alignment)
    if(NOT GODWIT_SANITIZE) # clang leaves a sanitizer's symbols to the program
        target_link_options(${target} PRIVATE LINKER:-z,defs)
    endif()
    set_target_properties(${target} PROPERTIES
        OUTPUT_NAME ${name} SOVERSION ${version} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
    file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

add_abi(standard lib mpi_abi 1 include)
add_abi(mpich lib/godwit/mpich mpi 12 lib/godwit/mpich/include)
add_abi(openmpi lib/godwit/openmpi mpi 40 lib/godwit/openmpi/include)
