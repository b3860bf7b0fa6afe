/* Ending the job. The caller may be a signal handler that has interrupted anything, so any flush may block for ever on
 * a lock. Each step therefore has an alarm, whose handler goes on with the next. */
#include "boot/boot.h"
#include "boot/launcher.h"
#include "boot/pmi.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* gfortran's CALL FLUSH, where NULL means all units. */
extern __attribute__((weak)) void units_flush(const int *unit) __asm__("_gfortran_flush_i4");

static int status;

static void fortran_flush(void)
{
    if (units_flush)
        units_flush(NULL);
}

static void output_flush(void)
{
    fflush(stdout);
}

static void tell_before_flush(void)
{
    launcher_abort(status, false);
}

static void tell_after_flush(void)
{
    launcher_abort(status, true);
}

static _Noreturn void steps_take(void)
{
    static const struct {
        void (*take)(void);
        unsigned seconds;
    } steps[] = {{fortran_flush, 1}, {tell_before_flush, 10}, {output_flush, 1}, {tell_after_flush, 10}};
    static atomic_uint taken;

    for (unsigned step; (step = atomic_fetch_add(&taken, 1)) < COUNT_OF(steps);) {
        alarm(steps[step].seconds);
        steps[step].take();
    }
    _exit(pmi_abort_status(status));
}

/* A timer of the program's may send the same signal. */
static void step_give_up(int number, siginfo_t *signal, void *context)
{
    (void)number, (void)context;
    if (signal->si_code == SI_KERNEL)
        steps_take();
}

void boot_abort(int code)
{
    static atomic_flag has_begun = ATOMIC_FLAG_INIT;
    bool is_first = !atomic_flag_test_and_set(&has_begun);
    sigset_t alarm_only;

    if (is_first) {
        status = code;
        /* Ignoring the signal drops any that the program's own alarm has left pending. */
        signal(SIGALRM, SIG_IGN);
        alarm(1);
        sigaction(SIGALRM,
                  &(struct sigaction){.sa_sigaction = step_give_up, .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART},
                  NULL);
    }
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, NULL);
    if (is_first)
        steps_take();
    for (;;)
        pause();
}
