# Tests of the commands, as a user runs them. Each test_*.py is one CTest test.

add_executable(actor actor.c)
target_link_libraries(actor PRIVATE godwit_standard)
add_executable(counted counted.c)
target_link_libraries(counted PRIVATE godwit_standard)
add_executable(collective collective.c)
target_link_libraries(collective PRIVATE godwit_standard)
add_executable(boot_probe boot_probe.c)
target_link_libraries(boot_probe PRIVATE godwit_core)

file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
    get_filename_component(name ${script} NAME_WE)
    string(REGEX REPLACE "^test_" "commands/" name ${name})
    add_test(NAME ${name} COMMAND ${pytest} ${script})
    set_tests_properties(${name} PROPERTIES ENVIRONMENT "TEST_PREFIX=${PROJECT_BINARY_DIR}")
endforeach()
