/* Starting a thread of Godwit's own. */
#pragma once

#include <pthread.h>
#include <signal.h>

enum { ANY_CPU = -1 };

/* The thread has enough stack whatever the program's thread-local data and ulimit -s. It takes no signal but those
 * of its own faults, which go to the program's handlers. Gives 0, or an error number as pthread_create does. */
int thread_start(pthread_t *thread, void *(*run)(void *), int cpu);

/* Between these two, the threads that a library starts for Godwit get the same stack and signal mask. */
struct thread_defaults {
    sigset_t mask;
    size_t stack_bytes;
};

struct thread_defaults thread_defaults_override(void);
void thread_defaults_restore(const struct thread_defaults *before);
