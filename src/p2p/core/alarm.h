/* The timer that wakes the progress thread for work which no peer would ring it for. It is open only while the progress
 * thread watches the transports. */
#pragma once

#include "base/compiler.h"

/* Gives its descriptor. */
int alarm_open(int *descriptor);
void alarm_close(void);

/* Mostly an earlier time is set already, and this makes no system call. */
void alarm_set(int64_t time);

/* True if it has gone off. It is then no longer set. */
bool alarm_take(void);
