#include "base/thread.h"

#include "base/compiler.h"

#include <link.h>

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

/* glibc takes the thread-local data of the program and its libraries out of the stack. */
static size_t stack_bytes_needed(void)
{
    size_t bytes = STACK_BYTES;

    dl_iterate_phdr(add_thread_locals, &bytes);
    return bytes;
}

/* The kernel answers a fault whose signal is blocked by ending the process, with no handler run. */
static void block_all_but_faults(sigset_t *before)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;

    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, before);
}

int thread_start(pthread_t *thread, void *(*run)(void *), int cpu)
{
    cpu_set_t cpus[CPU_LIMIT / CPU_SETSIZE] = {0};
    pthread_attr_t attributes;
    sigset_t before;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_bytes_needed());
    if (cpu != ANY_CPU) {
        CPU_SET_S((size_t)cpu, sizeof cpus, cpus);
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, cpus);
    }
    block_all_but_faults(&before);

    int failure = pthread_create(thread, &attributes, run, NULL);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

/* Gives the former size. A thread that the program starts meanwhile must not get less than that. */
static size_t default_stack_set(size_t bytes, bool only_raise)
{
    pthread_attr_t attributes;
    size_t before;

    pthread_getattr_default_np(&attributes);
    pthread_attr_getstacksize(&attributes, &before);
    pthread_attr_setstacksize(&attributes, only_raise ? MAX(bytes, before) : bytes);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    return before;
}

struct thread_defaults thread_defaults_override(void)
{
    struct thread_defaults before = {.stack_bytes = default_stack_set(stack_bytes_needed(), true)};

    block_all_but_faults(&before.mask);
    return before;
}

void thread_defaults_restore(const struct thread_defaults *before)
{
    default_stack_set(before->stack_bytes, false);
    pthread_sigmask(SIG_SETMASK, &before->mask, NULL);
}
