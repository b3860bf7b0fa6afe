# Godwit on a mock of other providers' modes.
if(NOT TARGET godwit_ofi)
    return()
endif()
pkg_check_modules(libfabric REQUIRED IMPORTED_TARGET libfabric)

add_library(posing MODULE completions.c objects.c poses.c regions.c transfers.c)
target_include_directories(posing PRIVATE ${libfabric_INCLUDE_DIRS})
target_link_libraries(posing PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(posing PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(breaches breaches.c)
target_link_libraries(breaches PRIVATE PkgConfig::libfabric)

add_test(NAME fabric/poses COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_poses.py)

# What RDMA gains, by counters. tests/verbs runs these on a device.
foreach(name rdma ring)
    add_executable(fabric_${name} ${name}.c)
    target_include_directories(fabric_${name} PRIVATE ../mpi)
    target_link_libraries(fabric_${name} PRIVATE godwit_standard)
    set_target_properties(fabric_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} OUTPUT_NAME ${name})
endforeach()
add_test(NAME fabric/rdma COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_rdma.py)
set_tests_properties(fabric/poses fabric/rdma PROPERTIES LABELS fabric_sample
                     ENVIRONMENT "TEST_PREFIX=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/commands")

# Faults, and packets from outside the job.
foreach(name lost unconnected visited)
    add_executable(${name} ${name}.c)
    target_include_directories(${name} PRIVATE ../mpi)
    target_link_libraries(${name} PRIVATE godwit_standard)
endforeach()
set_target_properties(unconnected PROPERTIES ENABLE_EXPORTS ON)
add_executable(stranger stranger.c)
target_link_libraries(stranger PRIVATE ${unit_core} PkgConfig::libfabric)
foreach(name faults strangers)
    add_test(NAME fabric/${name} COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
    set_tests_properties(fabric/${name} PROPERTIES LABELS fabric_sample
                         ENVIRONMENT "TEST_PREFIX=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tests/commands")
endforeach()
