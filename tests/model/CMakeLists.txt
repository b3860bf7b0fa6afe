# Each protocol holds as written, and fails without any one of the fences and steps that it needs.
# Sanitizers do not reach the models, so such builds leave them out.
if(GODWIT_SANITIZE)
    return()
endif()

function(add_model_test verdict)
    string(JOIN "/" name model ${ARGN} ${verdict})
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${verdict} ${ARGN})
endfunction()

add_model_test(holds lock)
add_model_test(fails lock NO_ENTER_FENCE)
add_model_test(fails lock NO_LEAVE_FENCE)
add_model_test(fails lock NO_CLAIM_FENCE)

add_model_test(holds rings)
add_model_test(fails rings NO_STAMP_RELEASE)
add_model_test(fails rings NO_STAMP_ACQUIRE)
add_model_test(fails rings NO_CONSUMED_RELEASE)
add_model_test(fails rings NO_ANNOUNCE_FENCE)
add_model_test(fails rings NO_STRIKE_FENCE)
add_model_test(fails rings NO_PAIR_CLEAR)
add_model_test(fails rings NO_PRIVATE_CLEAR)

add_model_test(holds sleep)
add_model_test(fails sleep NO_SLEEP_FENCE)
add_model_test(fails sleep NO_ALERT_FENCE)
add_model_test(fails sleep NO_REQUEST_FENCE)
add_model_test(fails sleep NO_ASKING)
add_model_test(holds sleep PRIVATE)
add_model_test(fails sleep PRIVATE NO_TRANSIT_TIME)

add_model_test(holds absence)
add_model_test(fails absence NO_URGE_FENCE)
add_model_test(fails absence NO_ADD_FENCE)
add_model_test(fails absence NO_REMOVE_FENCE)
add_model_test(fails absence NO_SECOND_LOOK)

add_model_test(holds wakeup)
add_model_test(fails wakeup NO_GENERATION_FENCE)
add_model_test(fails wakeup NO_WATCHER_WAKE)
add_model_test(fails wakeup NO_FINISH_WAKEUP)
add_model_test(fails wakeup NO_END_WAKEUP)

add_model_test(holds progress_thread)
add_model_test(fails progress_thread NO_IDLE_FENCE)
add_model_test(fails progress_thread NO_SECOND_LOOK)

add_model_test(holds flags)
add_model_test(fails flags NO_FLAGS_FENCE)
add_model_test(fails flags NO_LOOK)
add_model_test(fails flags READ_PASSES_CLAIM)
add_model_test(fails flags LOOK_PASSES_CLEAR)
