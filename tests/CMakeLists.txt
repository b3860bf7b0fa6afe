pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET hwloc)
set(GODWIT_PYTEST /usr/bin/python3 CACHE FILEPATH "A Python that has pytest")
set(GODWIT_TEST_MPIEXEC $<TARGET_FILE:mpiexec> CACHE STRING "What starts the jobs: in a cross build, a native mpiexec")
set(pytest ${GODWIT_PYTEST} -B -m pytest -q -p no:cacheprovider)
if(GODWIT_SANITIZE)
    add_compile_definitions(TEST_SANITIZED)
endif()

# Linking with the optimised core would optimise it again for each unit test, so they share a plain copy.
set(unit_core godwit_core)
if(GODWIT_LTO)
    set(unit_core godwit_plain_core)
    add_library(${unit_core} STATIC $<TARGET_PROPERTY:godwit_core,SOURCES>)
    target_compile_options(${unit_core} PRIVATE -ffp-contract=off)
    target_include_directories(${unit_core} PUBLIC ${PROJECT_SOURCE_DIR}/src)
    target_link_libraries(${unit_core} PUBLIC $<TARGET_PROPERTY:godwit_core,INTERFACE_LINK_LIBRARIES>)
endif()

# unit/: cmocka tests of the core, with no MPI and no launcher.
file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source IN LISTS unit_sources)
    get_filename_component(name ${source} NAME_WE)
    string(REGEX REPLACE "^test_" "" name ${name})
    add_executable(unit_${name} ${source})
    target_link_libraries(unit_${name} PRIVATE ${unit_core} PkgConfig::cmocka)
    add_test(NAME unit/${name} COMMAND unit_${name})
endforeach()

# Of the forms of each job that use a network, these run every time. The others need `ctest -C network`.
set(quick_over_network
    "^(tcp|mixed)/standard/traffic/3(,GODWIT_HEADER_CACHE=off)?(,GODWIT_COALESCE=off)?$"
    "^(tcp|mixed)/standard/(traffic/3,TEST_THREADS=2,TEST_PAUSES=1|finalize/[35].*|collectives/3|communicators/7)$"
    "^tcp/standard/((progress|threads)/2|p2p_grants/.*)$"
    "^tcp/(standard/(descriptors/.*|progress_local/2)|environments/interrupted.*)$"
    "^rxm-library/standard/descriptors/"
    "^mixed/standard/(window_fairness|files_nfs)/"
    "^rx[a-z-]*/standard/(traffic/3|p2p_truncation/2|finalize/2)$"
    "^mixed/standard/(progress/4,GODWIT_ALGORITHMS.*|threads/3.*|collectives/8|topologies/7)$")

# `make test-ofi-quick` runs these, which differ most in what they ask of a provider.
set(fabric_sample
    "^rx[a-z-]*/standard/((p2p_probe|windows)/3|(p2p_cancel|p2p_wildcards|finalize)/2)$"
    "^rx(.-fabric|dm-library)/standard/traffic/3$"
    "^rx(m|dm)-library/standard/(window_(model|progress)/3|p2p_(remap|unpinnable)/2)$"
    "^rxm-fabric/standard/p2p_truncation/2$"
    "^rxdm-library/standard/(spawn/1|(collectives|window_threads)/3)$")

# These forms are left out. The ABIs share all the code of the transports. A provider that matches does not bound the
# memory of unexpected messages. And under manual progress only TCP sends on by itself what it has been given.
# Single copies play no part on a network, so the longest test runs there only once.
set(left_out "^[a-z-]+/(mpich|openmpi)/|^rx.-fabric/standard/p2p_flood/|^rx.*/bursts/.*manual")
string(APPEND left_out "|^rx.-fabric/standard/p2p_(budget|many)/|^rx.*/p2p_grants/|^[a-z-]+/standard/shm_")
string(APPEND left_out "|^(tcp|rx[a-z-]+)/standard/p2p_huge/.*SINGLE_COPY")

# Deals ranks over nodes: an even number in blocks and an odd one in turn. The digits of `nodes` give each rank's.
function(deal_ranks ranks options nodes)
    set(names a b)
    if(ranks GREATER 5)
        list(APPEND names c)
    endif()
    list(LENGTH names count)
    math(EXPR slots "(${ranks} + ${count} - 1) / ${count}")
    math(EXPR odd "${ranks} % 2")
    set(digits "")
    foreach(number RANGE 1 ${ranks})
        math(EXPR node "${odd} * ((${number} - 1) % ${count}) + (1 - ${odd}) * ((${number} - 1) / ${slots})")
        string(APPEND digits ${node})
    endforeach()
    list(TRANSFORM names APPEND :${slots})
    list(JOIN names , hosts)
    set(${options} --launcher fork --host ${hosts} --map-by $<IF:${odd},node,slot> PARENT_SCOPE)
    set(${nodes} ${digits} PARENT_SCOPE)
endfunction()

# One job as several tests: NAME on shared memory, tcp/NAME on TCP alone, mixed/NAME on several nodes, and
# PROVIDER-MATCHING/NAME on libfabric alone, over its connected (rxm) and datagram (rxd) layers, and over both (rxdm).
function(add_job name ranks)
    cmake_parse_arguments(PARSE_ARGV 2 job "" "" "UNDER;COMMAND;ENVIRONMENT;LABELS")
    foreach(way "" tcp/ mixed/ rxm-library/ rxm-fabric/ rxd-library/ rxd-fabric/ rxdm-library/)
        set(test ${way}${name})
        set(environment ${job_ENVIRONMENT})
        set(options "")
        set(when "")
        set(seconds 120)
        if(way STREQUAL tcp/)
            list(APPEND environment GODWIT_TRANSPORT=tcp)
        elseif(way STREQUAL mixed/)
            deal_ranks(${ranks} options nodes)
            list(APPEND environment TEST_NODES=${nodes})
        elseif(way STREQUAL rxdm-library/)
            list(APPEND environment GODWIT_TRANSPORT=ofi)
            set(options -x GODWIT_OFI_PROVIDER=udp$<SEMICOLON>ofi_rxd,tcp$<SEMICOLON>ofi_rxm -x GODWIT_RC_LIMIT=2)
        elseif(way MATCHES "^(rx.)-(.*)/$")
            list(APPEND environment GODWIT_TRANSPORT=ofi GODWIT_MATCHING=${CMAKE_MATCH_2})
            set(options -x GODWIT_OFI_PROVIDER=$<IF:$<STREQUAL:${CMAKE_MATCH_1},rxm>,tcp,udp>$<SEMICOLON>ofi_${CMAKE_MATCH_1})
        endif()
        # rxd on UDP sends 1.4 KB at a time, and acknowledges each.
        if(test MATCHES "^rxd.*/p2p_huge/")
            set(seconds 900)
        endif()
        if(test MATCHES "${left_out}")
            continue()
        endif()
        if(way)
            set(when CONFIGURATIONS network)
        endif()
        foreach(pattern IN LISTS quick_over_network)
            if(test MATCHES "${pattern}")
                set(when "")
            endif()
        endforeach()
        add_test(NAME ${test} ${when}
                 COMMAND ${job_UNDER} ${GODWIT_TEST_MPIEXEC} --timeout ${seconds} ${options} -n ${ranks}
                         ${CMAKE_CROSSCOMPILING_EMULATOR} ${job_COMMAND})
        set_tests_properties(${test} PROPERTIES ENVIRONMENT "${environment}" LABELS "${job_LABELS}")
        foreach(pattern IN LISTS fabric_sample)
            if(test MATCHES "${pattern}")
                set_property(TEST ${test} APPEND PROPERTY LABELS fabric_sample)
            endif()
        endforeach()
        if(job_UNDER)
            set_tests_properties(${test} PROPERTIES SKIP_RETURN_CODE 77)
        endif()
    endforeach()
endfunction()

# mpi/: MPI programs. Each line "run: RANKS [NAME=VALUE ...] [+LABEL]" in a program's comments is one job.
# Those marked "abis: all" run under every ABI. CI runs those labelled +threads under ThreadSanitizer too.
function(add_mpi_program source abi)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${abi}_${name} ${source})
    target_link_libraries(${abi}_${name} PRIVATE godwit_${abi} Threads::Threads m)
    if(abi STREQUAL standard)
        add_dependencies(standard_programs ${abi}_${name})
    endif()
    file(STRINGS ${source} runs REGEX "^[ /]\\* run: ")
    foreach(run IN LISTS runs)
        string(REGEX REPLACE "^.. run: | \\*/$" "" run "${run}")
        set(label "")
        if(run MATCHES "(.*) \\+(.*)")
            set(run "${CMAKE_MATCH_1}")
            set(label "${CMAKE_MATCH_2}")
        endif()
        string(REPLACE " " ";" environment "${run}")
        string(REPLACE " " "," test "${abi}/${name}/${run}")
        list(POP_FRONT environment ranks)
        add_job(${test} ${ranks} COMMAND $<TARGET_FILE:${abi}_${name}> ENVIRONMENT ${environment} LABELS ${label})
    endforeach()
endfunction()

file(GLOB mpi_sources CONFIGURE_DEPENDS mpi/*.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mpi_sources})
add_custom_target(standard_programs)
foreach(source IN LISTS mpi_sources)
    add_mpi_program(${source} standard)
    file(STRINGS ${source} all_abis REGEX "^[ /]\\* abis: all")
    if(all_abis)
        add_mpi_program(${source} mpich)
        add_mpi_program(${source} openmpi)
    endif()
endforeach()

add_test(NAME standard/hardware/8 COMMAND mpiexec --timeout 120 -n 8 $<TARGET_FILE:standard_hardware>)
add_test(NAME mixed/standard/hardware/8
         COMMAND mpiexec --timeout 120 --launcher fork --host a:4,b:4 -n 8 $<TARGET_FILE:standard_hardware>)

# The examples are built as a user would build them. So are the benchmarks.
foreach(program examples/heat examples/uneven examples/cg bench/progress bench/files bench/neighbors bench/onesided bench/fabrics)
    get_filename_component(name ${program} NAME)
    set(source ${PROJECT_SOURCE_DIR}/${program}.c)
    add_custom_command(OUTPUT ${name} DEPENDS ${source} mpicc godwit_standard COMMAND_EXPAND_LISTS VERBATIM
                       COMMAND mpicc -O2 -Wall -Wextra $<$<BOOL:${GODWIT_WERROR}>:-Werror> ${source} -lm -o ${name})
endforeach()
add_custom_target(examples ALL DEPENDS heat uneven cg progress files neighbors onesided fabrics)
foreach(ranks 1 2 6)
    add_job(examples/heat/${ranks} ${ranks} COMMAND ./heat 101 300)
    add_job(examples/uneven/${ranks} ${ranks} COMMAND ./uneven 2000 12)
    add_job(examples/cg/${ranks} ${ranks} COMMAND ./cg 200 1)
endforeach()

add_executable(neighbors_simulated ${PROJECT_SOURCE_DIR}/bench/simulated/neighbors.c)
target_link_libraries(neighbors_simulated PRIVATE ${unit_core})

file(GLOB scale_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/bench/simulated/scale/*.c)
add_executable(scale_simulated ${scale_sources})
target_link_libraries(scale_simulated PRIVATE ${unit_core})
add_test(NAME unit/scale COMMAND scale_simulated 5000)
set_tests_properties(unit/scale PROPERTIES TIMEOUT 120)

add_executable(crossings_simulated ${PROJECT_SOURCE_DIR}/bench/simulated/crossings.c)
foreach(program crossings_simulated unit_crossings)
    target_sources(${program} PRIVATE ${PROJECT_SOURCE_DIR}/src/boot/hwloc/parts.c)
    target_link_libraries(${program} PRIVATE ${unit_core} PkgConfig::hwloc)
endforeach()

# For `make test-verbs`. It defines functions that the libraries are to call.
add_executable(verbs_registrations verbs/registrations.c)
target_link_libraries(verbs_registrations PRIVATE godwit_standard Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(verbs_registrations PROPERTIES ENABLE_EXPORTS ON)
add_executable(verbs_datagrams verbs/datagrams.c)
target_link_libraries(verbs_datagrams PRIVATE godwit_standard ${CMAKE_DL_LIBS})
set_target_properties(verbs_datagrams PROPERTIES ENABLE_EXPORTS ON)

add_test(NAME tools COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/tools)

add_subdirectory(abi)
add_subdirectory(cluster)
add_subdirectory(commands)
add_subdirectory(coverage)
add_subdirectory(environments)
add_subdirectory(fabric)
add_subdirectory(fortran)
add_subdirectory(fuzz)
add_subdirectory(model)
