foreach(abi standard mpich openmpi)
    add_executable(${abi}_fatal fatal.c)
    target_link_libraries(${abi}_fatal PRIVATE godwit_${abi})
    add_test(NAME abi/${abi}
        COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(abi/${abi} PROPERTIES ENVIRONMENT
        "ABI=${abi};CC=${CMAKE_C_COMPILER};PREFIX=${PROJECT_BINARY_DIR};FATAL=$<TARGET_FILE:${abi}_fatal>")
endforeach()
