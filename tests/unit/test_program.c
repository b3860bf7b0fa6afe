/* What a started program inherits. */
#include "base/program.h"

#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

/* Runs the shell with a pipe as its standard output, and /dev/null on either side of that. */
static void expect_output(char *script, const char *expected)
{
    char output[256] = "";
    int ends[2], status;
    pid_t pid;

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(program_start("/bin/sh", (char *[]){"sh", "-c", script, NULL}, (char *[]){NULL},
                                   (int[]){-1, ends[1], -1}, 3, &pid),
                     0);
    close(ends[1]);
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_int_equal(status, 0);
    assert_true(read(ends[0], output, sizeof output - 1) > 0);
    assert_string_equal(output, expected);
    close(ends[0]);
}

static void it_gets_no_other_descriptors(void **state)
{
    (void)state;
    for (int i = 0; i < 200; i++)
        assert_true(fcntl(STDERR_FILENO, F_DUPFD, 2 * i) >= 0);
    expect_output("ls /proc/$$/fd; readlink /proc/$$/fd/0 /proc/$$/fd/2", "0\n1\n2\n/dev/null\n/dev/null\n");
}

static void it_blocks_no_signal(void **state)
{
    sigset_t mask;

    (void)state;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_SETMASK, &mask, NULL);
    expect_output("exec grep SigBlk /proc/self/status", "SigBlk:\t0000000000000000\n");
    sigprocmask(SIG_SETMASK, NULL, &mask);
    assert_true(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
}

static void a_missing_program_leaves_no_child(void **state)
{
    pid_t pid;

    (void)state;
    assert_int_equal(program_start("/dev/null/none", (char *[]){"none", NULL}, (char *[]){NULL}, NULL, 0, &pid),
                     ENOTDIR);
    assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(it_gets_no_other_descriptors),
                                       cmocka_unit_test(it_blocks_no_signal),
                                       cmocka_unit_test(a_missing_program_leaves_no_child)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
