/* A survey is a job of its own, with one rank on each host, so it reaches them as any job does. The rank is mpiexec
 * once more, and prints one line. */
#include "cmd/mpiexec/survey.h"

#include "base/error.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/prefix.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* A login script may write other lines. */
#define ANSWER "godwit-shape"

int survey_answer(char **arguments)
{
    struct shape shape;

    if (!arguments[0] || !arguments[1] || !getenv("PMI_RANK"))
        return FAIL(ERR_ARG, SURVEY_OPTION " is for mpiexec's own use.");
    char *at = arguments[0];
    policy.map_level = strtoul(at, &at, 10) % LEVEL_COUNT;
    policy.slot_level = strtoul(at, &at, 10) % LEVEL_COUNT;
    policy.cpus_each = (int)strtol(at, &at, 10);
    policy.counts_threads = strtol(at, &at, 10);
    if (*arguments[1])
        TRY(policy_cpu_list(arguments[1]));
    TRY(mapping_measure(&shape));
    printf(ANSWER " %s %d %d %d\n", getenv("PMI_RANK"), shape.objects, shape.fits, shape.slots);
    return OK;
}

static _Noreturn void survey_execute(char *const names[], int count, int answers)
{
    struct words command = {0};
    int hostfile = memfd_create("hosts", 0);

    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int i = 0; i < count; i++)
        dprintf(hostfile, "%s\n", names[i]);
    words_add(&command, "%s", prefix_find_command());
    words_add_each(&command, "--no-variables --bind-to=none --stdin=none --abi=none");
    words_add(&command, "-f=/dev/fd/%d", hostfile);
    words_add(&command, "--launcher=%s", launchers[options.launcher].name);
    if (options.launcher_program)
        words_add(&command, "--launcher-exec=%s", options.launcher_program);
    words_add(&command, "--fan-out=%d", options.fan_out);
    words_add(&command, "--timeout=%f", options.timeout);
    words_add(&command, "-wdir=/");
    for (int i = 0; i < options.variables.count; i++)
        words_add(&command, "-genv=%s", options.variables.items[i]);
    words_add(&command, "%s", prefix_find_command());
    words_add(&command, SURVEY_OPTION);
    words_add(&command, "%d %d %d %d", mapping_level(), policy.slot_level, policy.cpus_each, policy.counts_threads);
    words_add(&command, "%s", policy.cpu_list ? policy.cpu_list : "");
    dup2(answers, STDOUT_FILENO);
    execve(command.list[0], command.list, environment_inherited());
    error_report("cannot run \"%s\": %s.", command.list[0], strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

static int answers_read(FILE *answers, int count, struct shape shapes[])
{
    int answered = 0;

    for (char line[128]; fgets(line, sizeof line, answers);) {
        char *at = line + strlen(ANSWER);
        long host = text_begins_with(line, ANSWER) ? strtol(at, &at, 10) : -1;

        if (host < 0 || host >= count)
            continue;
        shapes[host].objects = (int)strtol(at, &at, 10);
        shapes[host].fits = (int)strtol(at, &at, 10);
        shapes[host].slots = (int)strtol(at, &at, 10);
        answered++;
    }
    return answered;
}

int survey_take(char *const names[], int count, struct shape shapes[])
{
    int ends[2];
    pid_t pid = pipe2(ends, O_CLOEXEC) ? -1 : fork();

    if (pid < 0)
        return FAIL(ERR_OTHER, "cannot start a process: %s. Check ulimit -u and ulimit -n.", strerror(errno));
    if (!pid)
        survey_execute(names, count, ends[1]);
    close(ends[1]);

    FILE *answers = fdopen(ends[0], "r");
    int answered = answers ? answers_read(answers, count, shapes) : 0;
    if (answers)
        fclose(answers);
    waitpid(pid, NULL, 0);
    return answered == count ? OK
                             : FAIL(ERR_OTHER, "the mapping needs each host's topology, and not all have told it.");
}
