# The loader runs this module in every process of a job, before any sanitizer or C library is ready.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX sanitize)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}" LINK_OPTIONS "")

add_library(godwit_audit MODULE audit.c bare.c library_file.c static_tls.c)
target_include_directories(godwit_audit PRIVATE ../..)
target_compile_options(godwit_audit PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(godwit_audit PRIVATE -nostdlib LINKER:-z,defs)
set_target_properties(godwit_audit PROPERTIES
    PREFIX "" OUTPUT_NAME audit LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/godwit)
configure_file(audit.supp ${PROJECT_BINARY_DIR}/lib/godwit/audit.supp COPYONLY)

# For programs that are built with `mpicc --abi`, each name of libraries.h is also a link beside the file that serves it.
# The unversioned ones are for -l, and the wrappers link the macro's own name: MPICH_FORTRAN is libgodwit-mpich-fortran.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS libraries.h)
file(STRINGS libraries.h macros REGEX "^#define (STANDARD_C |.*/lib/godwit/)")
foreach(macro IN LISTS macros)
    string(REGEX MATCH "define ([A-Z0-9_]+) .*\"(/.*)/(.*)\"" macro "${macro}")
    set(folder ${PROJECT_BINARY_DIR}${CMAKE_MATCH_2})
    set(file ${CMAKE_MATCH_3})
    string(TOLOWER ${CMAKE_MATCH_1} own)
    file(STRINGS libraries.h sonames REGEX "\", ${CMAKE_MATCH_1},")
    string(REGEX MATCHALL "lib[^\"]*" sonames "${sonames}")
    list(TRANSFORM sonames REPLACE "\\.[0-9]+$" "" OUTPUT_VARIABLE unversioned)
    list(REMOVE_ITEM sonames ${file})
    string(REGEX REPLACE "_c$" "" own ${own})
    string(REPLACE _ - own ${own})
    foreach(link IN LISTS sonames unversioned ITEMS libgodwit-${own}.so)
        file(CREATE_LINK ${file} ${folder}/${link} SYMBOLIC)
    endforeach()
endforeach()
