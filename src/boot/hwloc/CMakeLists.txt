add_library(godwit_hwloc MODULE parts.c)
target_include_directories(godwit_hwloc PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(godwit_hwloc PRIVATE PkgConfig::hwloc)
set_target_properties(godwit_hwloc PROPERTIES
    PREFIX "" OUTPUT_NAME hwloc LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/godwit)
