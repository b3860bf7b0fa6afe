/* Long work on the program's own buffers lets go of the engine lock, so that it holds up no message. Only the
 * datatype's description may be read meanwhile, and another thread may free its handle. */
#pragma once

#include "datatype/buffer.h"
#include "p2p/core/tally.h"
#include "p2p/progress/progress.h"

enum { LONG_WORK_BYTES = 64 << 10 };

static inline void local_work_begin(struct buffer data)
{
    if (buffer_bytes(data) < LONG_WORK_BYTES)
        return;
    datatype_retain(data.type);
    tally.unlocked_calls++;
    engine_unlock();
}

static inline void local_work_end(struct buffer data)
{
    if (buffer_bytes(data) < LONG_WORK_BYTES)
        return;
    lock_enter();
    tally.unlocked_calls--;
    datatype_release(data.type);
}
