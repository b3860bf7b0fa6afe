# The recorder is compiled in every build, so that it is always checked.
add_library(coverage_recorder OBJECT recorder.c)
target_compile_definitions(coverage_recorder PRIVATE REACHED="${PROJECT_BINARY_DIR}/reached")
if(GODWIT_COVERAGE)
    target_sources(godwit_standard PRIVATE $<TARGET_OBJECTS:coverage_recorder>)
    target_link_options(godwit_standard PRIVATE LINKER:-Bsymbolic-functions)
    set_source_files_properties(${PROJECT_BINARY_DIR}/src/abi/standard/entries.c TARGET_DIRECTORY godwit_standard
                                PROPERTIES COMPILE_OPTIONS -finstrument-functions)
endif()
