/* Tasks that make slow system calls, and so may let go of the lock, which those of a turn may not. */
#pragma once

#include "p2p/progress/progress.h"

/* Runs it on a thread that lives only while there are such tasks; under manual progress, in a wait or a test. A wait or
 * a test also runs a `brief` one, if it comes to that before the thread does. */
void worker_queue(struct task *task, bool brief);

/* Waits until there is no such thread. */
void worker_await(void);

bool worker_is_caller(void);

/* Go around slow work, on any thread. errno survives them. */
void worker_unlock(void);
void worker_relock(void);
