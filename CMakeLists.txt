cmake_minimum_required(VERSION 3.22)
project(Godwit VERSION 0.1.0 LANGUAGES C)

option(BUILD_TESTING "Build the tests" ON)
option(GODWIT_WERROR "Treat warnings as errors" OFF)
option(GODWIT_LTO "Optimise across files, which the send path relies on for its speed" ON)
set(GODWIT_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")
if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE GODWIT_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $<$<BOOL:${GODWIT_WERROR}>:-Werror>)
if(GODWIT_SANITIZE)
    add_compile_options(-fsanitize=${GODWIT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${GODWIT_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(Python3 REQUIRED COMPONENTS Interpreter)
find_package(PkgConfig REQUIRED)

# The build folder is itself a prefix: bin/, include/, lib/ and share/.
add_subdirectory(src)
install(DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/include ${PROJECT_BINARY_DIR}/lib ${PROJECT_BINARY_DIR}/share
        DESTINATION . USE_SOURCE_PERMISSIONS)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(tests)
endif()
