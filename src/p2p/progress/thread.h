/* Godwit's own thread, which advances messages while the application is outside MPI. */
#pragma once

#include "base/compiler.h"

/* Starts the thread that GODWIT_PROGRESS asks for, if any, and chooses how the engine is locked. */
int helper_start(void);

/* Ends it, letting go of the lock meanwhile. */
void helper_stop(void);

/* In a job with a network, has the helper look at its timed duties by then. Mostly an earlier alarm is set already,
 * and this makes no system call. */
void helper_set_alarm(int64_t time);

/* For the helper's loops: */

bool helper_stopping(void);

/* Takes the engine and advances what it can. False if that only took in messages, which could have waited. */
bool helper_visit(void);

/* The loop for independent progress in a job with a network. */
void *helper_watch_network(void *unused);
int helper_open_alarm(void);
void helper_close_alarm(void);
