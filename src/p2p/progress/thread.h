/* Godwit's own thread, which advances messages while the application is outside MPI. */
#pragma once

#include "base/compiler.h"

/* Starts the thread that GODWIT_PROGRESS asks for, if any, and chooses how the engine is locked. */
int progress_thread_start(void);

/* Ends it, letting go of the lock meanwhile. */
void progress_thread_stop(void);

/* For the progress thread's loops: */

bool progress_thread_stopping(void);

/* Takes the engine and advances what it can. False if that only took in messages, which could have waited. */
bool progress_thread_visit(void);

/* The loop for independent progress where the transports need watching. */
int progress_thread_prepare_watch(void);
void *progress_thread_watch(void *unused);
