/* mpiexec. It reads the command line (options), decides where each rank runs (hosts, placement, binding) and with
 * which variables (environment), and has a second process (keeper) start them (spawn). Then one loop serves PMI
 * (server) and forwards what the ranks write (output), until the job has ended (supervisor, ending).
 *
 * For other hosts, which may be a scheduler's (allocation), it starts agents (launch), which are this same program. An
 * agent gets the job from its parent (plan), does all of the above for its own ranks, and leaves the decisions to
 * mpiexec (tree, connection, tunnel). */
#include "base/error.h"
#include "cmd/mpiexec/binding.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/family.h"
#include "cmd/mpiexec/hosts.h"
#include "cmd/mpiexec/launch.h"
#include "cmd/mpiexec/logs.h"
#include "cmd/mpiexec/mca.h"
#include "cmd/mpiexec/output.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/plan.h"
#include "cmd/mpiexec/spawn.h"
#include "cmd/mpiexec/supervisor.h"
#include "cmd/mpiexec/survey.h"
#include "cmd/mpiexec/tree.h"

#include <fcntl.h>
#include <unistd.h>

static int job_prepare(char **arguments)
{
    arguments = family_inherit(arguments);
    TRY(options_parse(arguments));
    TRY(environment_prepare());
    TRY(hosts_assign());
    TRY(placement_fill());
    family_bequeath();
    TRY(options_resolve_folders());
    options_report_ignored();
    TRY(mca_check());
    TRY(logs_redirect());
    output_style_find();
    if (tree_child_count())
        tree_set_plan(plan_write(arguments));
    return OK;
}

static int agent_prepare(char *ticket)
{
    TRY(tree_join(ticket));
    TRY(environment_prepare());
    return placement_fill();
}

static int node_prepare(char **arguments)
{
    TRY(arguments[0] && !strcmp(arguments[0], AGENT_OPTION) && (!arguments[1] || !arguments[2])
            ? agent_prepare(arguments[1])
            : job_prepare(arguments));
    TRY(binding_make());
    return spawn_prepare(tree_child_count());
}

int main(int count, char **arguments)
{
    /* A channel must never get the number of a standard descriptor that was closed. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return 1;

    bool answers = count > 1 && !strcmp(arguments[1], SURVEY_OPTION);
    int failure = answers ? survey_answer(arguments + 2) : node_prepare(arguments + (count > 0));
    int status = failure == ERR_ARG ? STATUS_USAGE : 1;
    if (!failure)
        return answers ? 0 : supervisor_run();
    if (!tree_is_root())
        tree_refuse(status, error_explanation());
    error_report("%s", error_explanation());
    return status;
}
