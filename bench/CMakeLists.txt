# godwit-bench is a Python driver around an MPI program. The program's source is installed too, for other MPIs to build.
set(GODWIT_PYTHON /usr/bin/python3 CACHE STRING "What follows #! in godwit-bench: Python 3.10 or later, with matplotlib")
configure_file(godwit-bench.in ${PROJECT_BINARY_DIR}/bin/godwit-bench @ONLY)

file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} measure/*.[ch] godwit_bench/*.py)
foreach(file IN LISTS files)
    configure_file(${file} ${PROJECT_BINARY_DIR}/share/godwit/${file} COPYONLY)
endforeach()

list(FILTER files INCLUDE REGEX "\\.c$")
add_executable(measure ${files})
target_link_libraries(measure PRIVATE godwit_standard)
set_target_properties(measure PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/godwit BUILD_RPATH_USE_ORIGIN ON)
