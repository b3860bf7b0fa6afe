/* The wake() of src/transport/presence.c. It needs a variable `seen`. */

inline wake(asleep)
{
    if
    :: LOAD(asleep) ->
        exchange(asleep, 0, seen);
        if
        :: seen -> futex_wake(asleep)
        :: else
        fi
    :: else
    fi
}
