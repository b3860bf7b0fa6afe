/* The hooks of -finstrument-functions, for a library whose entry points are built with it. The first call of each
 * leaves an empty file of its name, at once, so even a process that aborts is counted. */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Far more than there are functions. */
enum { SLOTS = 8191 };

void hook_enter(void *function, void *caller) __asm__("__cyg_profile_func_enter");
void hook_exit(void *function, void *caller) __asm__("__cyg_profile_func_exit");

static void record(const void *function)
{
    char path[PATH_MAX];
    Dl_info symbol;

    if (!dladdr(function, &symbol) || symbol.dli_saddr != function)
        return;
    mkdir(REACHED, 0777);
    /* An address has both names, with and without the P. */
    snprintf(path, sizeof path, REACHED "/%s", symbol.dli_sname + (*symbol.dli_sname == 'P'));
    close(open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
}

void hook_enter(void *function, void *caller)
{
    static _Atomic(void *) seen[SLOTS];

    (void)caller;
    for (size_t slot = (uintptr_t)function % SLOTS; seen[slot] != function; slot = (slot + 1) % SLOTS)
        if (atomic_compare_exchange_strong(&seen[slot], &(void *){NULL}, function)) {
            record(function);
            return;
        }
}

void hook_exit(void *function, void *caller)
{
    (void)function, (void)caller;
}
