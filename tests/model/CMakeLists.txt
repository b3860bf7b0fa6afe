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
add_model_test(holds sleep NO_KNOCK_FENCE NO_ANSWER_FENCE NO_ALERT_FENCE NO_POLL_FENCE)
add_model_test(holds sleep FENCED)
add_model_test(fails sleep FENCED NO_SLEEP_FENCE)
add_model_test(fails sleep FENCED NO_ALERT_FENCE)
add_model_test(holds sleep SHARED)
add_model_test(fails sleep SHARED NO_READY_CHECK)

add_model_test(holds news)
add_model_test(fails news NO_EDITION_FENCE)
add_model_test(fails news NO_WATCHER_WAKE)
add_model_test(fails news NO_FINISH_NEWS)
add_model_test(fails news NO_END_NEWS)

add_model_test(holds helper)
add_model_test(fails helper NO_IDLE_FENCE)
add_model_test(fails helper NO_SECOND_LOOK)
