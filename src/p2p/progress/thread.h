/* Godwit's own thread, which advances messages while the application is outside MPI. */
#pragma once

#include "base/compiler.h"

/* Starts the thread that GODWIT_PROGRESS asks for, if any, and chooses how the engine is locked. */
int helper_start(void);

/* Ends it, letting go of the lock meanwhile. */
void helper_stop(void);

/* For the helper's loops: */

bool helper_stopping(void);

/* Takes the engine and advances what it can. False if that only took in messages, which could have waited. */
bool helper_visit(void);

/* The loop for independent progress where the transports need watching. */
int helper_prepare_watch(void);
void *helper_watch(void *unused);
