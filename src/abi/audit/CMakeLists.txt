# The loader runs this module in every process of a job, before any sanitizer or C library is ready.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
get_directory_property(options COMPILE_OPTIONS)
list(FILTER options EXCLUDE REGEX sanitize)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "${options}" LINK_OPTIONS "")

add_library(godwit_audit MODULE audit.c bare.c library_file.c static_tls.c)
target_include_directories(godwit_audit PRIVATE ../..)
target_compile_options(godwit_audit PRIVATE -ffreestanding -fno-stack-protector -fno-sanitize=all -U_FORTIFY_SOURCE)
target_link_options(godwit_audit PRIVATE -nostdlib LINKER:--as-needed,-z,defs)
target_link_libraries(godwit_audit PRIVATE c) # only for syscall, where bare.c has no instruction for it
set_target_properties(godwit_audit PROPERTIES
    PREFIX "" OUTPUT_NAME audit LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/godwit)
configure_file(audit.supp ${PROJECT_BINARY_DIR}/lib/godwit/audit.supp COPYONLY)
