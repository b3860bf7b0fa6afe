/* Linked into a test, this interrupts it every millisecond from start to end, with a handler that restarts no call. */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_int ticks;

static void tick(int number)
{
    (void)number;
    ticks++;
}

static __attribute__((constructor)) void ticker_start(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
}

static __attribute__((destructor)) void ticker_stop(void)
{
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (!ticks) {
        fputs("the timer never ticked\n", stderr);
        _exit(1);
    }
}
