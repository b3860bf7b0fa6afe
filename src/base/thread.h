/* Starting a thread of Godwit's own. */
#pragma once

#include <pthread.h>

enum { ANY_CPU = -1 };

/* The thread has enough stack whatever the program's thread-local data and ulimit -s. It takes no signal but those
 * of its own faults, which go to the program's handlers. Gives 0, or an error number as pthread_create does. */
int thread_start(pthread_t *thread, void *(*run)(void *), int cpu);
