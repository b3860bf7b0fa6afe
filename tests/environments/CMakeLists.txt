# The property test again, where the system withholds something or interrupts it.
set(traffic $<TARGET_FILE:standard_traffic>)

add_executable(refuse refuse.c)
function(add_refusal name)
    add_job(environments/${name} 3 UNDER refuse ${ARGN} -- COMMAND ${traffic} ENVIRONMENT TEST_PAUSES=1)
endfunction()
add_refusal(no_single_copy process_vm_readv process_vm_writev)
add_refusal(no_remote_write process_vm_writev)
add_refusal(no_membarrier membarrier)
add_refusal(no_vmsplice vmsplice)
add_test(NAME environments/no_close_range COMMAND refuse close_range -- $<TARGET_FILE:unit_program>)
set_tests_properties(environments/no_close_range PROPERTIES SKIP_RETURN_CODE 77)

foreach(source ../mpi/traffic.c long_messages.c)
    get_filename_component(name ${source} NAME_WE)
    add_executable(interrupted_${name} ${source} ticker.c)
    target_link_libraries(interrupted_${name} PRIVATE godwit_standard Threads::Threads m)
endforeach()
add_job(environments/interrupted 3 COMMAND $<TARGET_FILE:interrupted_traffic> ENVIRONMENT TEST_PAUSES=1)
add_job(environments/interrupted_long_messages 2 COMMAND $<TARGET_FILE:interrupted_long_messages>)

foreach(name small_shm small_files ordinary_user spare_core)
    set(command ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} ${PROJECT_BINARY_DIR} ${traffic})
    add_test(NAME environments/${name} COMMAND ${command})
    add_test(NAME tcp/environments/${name} CONFIGURATIONS network COMMAND env GODWIT_TRANSPORT=tcp ${command})
    set_tests_properties(environments/${name} tcp/environments/${name}
                         PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT TEST_PAUSES=1)
endforeach()
set_tests_properties(environments/spare_core PROPERTIES LABELS threads)

# Without these calls the progress thread does all the copying, and threads meet at an ordinary lock.
foreach(name progress threads)
    add_job(environments/${name}_with_all_refused 2 UNDER refuse membarrier process_vm_readv process_vm_writev --
            COMMAND $<TARGET_FILE:standard_${name}>)
endforeach()
