set(CMAKE_INTERPROCEDURAL_OPTIMIZATION ${GODWIT_LTO})

# Merging neighbouring stores into vectors makes later loads wait for stores to a ring, which miss the cache.
add_compile_options(-fno-tree-slp-vectorize -fno-plt)

# Everything that does not depend on the ABI, compiled once.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS base/*.c boot/*.c transport/*.c datatype/*.c p2p/*.c coll/*.c comm/*.c
     rma/*.c io/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/(boot/pmix|boot/hwloc|transport/ofi/module)/[^/]*$") # loaded on demand
add_library(godwit_core STATIC ${core_sources})
target_include_directories(godwit_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(godwit_core PUBLIC Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(datatype/kernel.c PROPERTIES COMPILE_OPTIONS -ffp-contract=off)

pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc>=2.1)
add_subdirectory(boot/hwloc)
add_subdirectory(boot/pmix)
add_subdirectory(transport/ofi/module)
add_subdirectory(abi)
add_subdirectory(fortran)
add_subdirectory(abi/audit)
add_subdirectory(cmd)
