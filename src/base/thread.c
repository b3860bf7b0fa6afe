#include "base/thread.h"

#include "base/compiler.h"

#include <link.h>
#include <signal.h>

/* Walks of the most deeply nested datatypes need the most, and then a program's crash handler may run on top. Only
 * the pages that are used take memory. */
enum { STACK_BYTES = 8 << 20 };

static int add_thread_locals(struct dl_phdr_info *object, size_t size, void *total)
{
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == PT_TLS)
            *(size_t *)total += object->dlpi_phdr[i].p_memsz + 2 * object->dlpi_phdr[i].p_align;
    return 0;
}

int thread_start(pthread_t *thread, void *(*run)(void *), int cpu)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE] = {0};
    size_t stack_bytes = STACK_BYTES;
    pthread_attr_t attributes;
    sigset_t blocked, before;

    /* glibc takes the thread-local data of the program and its libraries out of the stack. */
    dl_iterate_phdr(add_thread_locals, &stack_bytes);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes);
    if (cpu != ANY_CPU) {
        CPU_SET_S((size_t)cpu, sizeof cpus, cpus);
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, cpus);
    }

    /* The kernel answers a fault whose signal is blocked by ending the process, with no handler run. */
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);

    int failure = pthread_create(thread, &attributes, run, NULL);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}
