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

add_model_test(holds sleep)
add_model_test(fails sleep NO_SLEEP_FENCE)
add_model_test(fails sleep NO_COMMIT_FENCE)
add_model_test(fails sleep NO_ASK_FENCE)
add_model_test(holds sleep NO_DOORBELL_FENCE NO_ANSWER_FENCE NO_ALERT_FENCE NO_POLL_FENCE)
add_model_test(holds sleep FENCED)
add_model_test(fails sleep FENCED NO_SLEEP_FENCE)
add_model_test(fails sleep FENCED NO_ALERT_FENCE)
add_model_test(holds sleep SHARED)
add_model_test(fails sleep SHARED NO_READY_CHECK)

add_model_test(holds wakeup)
add_model_test(fails wakeup NO_GENERATION_FENCE)
add_model_test(fails wakeup NO_WATCHER_WAKE)
add_model_test(fails wakeup NO_FINISH_WAKEUP)
add_model_test(fails wakeup NO_END_WAKEUP)

add_model_test(holds progress_thread)
add_model_test(fails progress_thread NO_IDLE_FENCE)
add_model_test(fails progress_thread NO_SECOND_LOOK)
