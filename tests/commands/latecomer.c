/* `latecomer STEP...` takes those steps with sessions. Ranks that are given different ones order themselves by files
 * in the working folder. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static MPI_Session session;

static void sum_over(MPI_Group group)
{
    MPI_Request request;
    MPI_Comm comm;
    int rank, sum = 0;

    MPI_Comm_create_from_group(group, "latecomer", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Irecv(&sum, 1, MPI_INT, rank, 0, comm, &request);
    MPI_Ssend(&(int){1}, 1, MPI_INT, rank, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm);
    printf("%d\n", sum);
    fflush(stdout);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
}

static MPI_Group set_named(const char *name)
{
    MPI_Group group;

    MPI_Group_from_session_pset(session, name, &group);
    return group;
}

static MPI_Group first_two(void)
{
    MPI_Group world = set_named("mpi://WORLD"), pair;

    MPI_Group_incl(world, 2, (int[]){0, 1}, &pair);
    MPI_Group_free(&world);
    return pair;
}

/* More than a ring holds is on its way to this process itself, from before the ranks have met until after. */
static void self_messages(int are_sent)
{
    enum { COUNT = 2000 };
    static MPI_Request requests[COUNT];
    static int values[COUNT];
    static MPI_Comm self;

    if (!are_sent) {
        MPI_Group group = set_named("mpi://SELF");

        MPI_Comm_create_from_group(group, "self", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &self);
        MPI_Group_free(&group);
    }
    for (int i = 0, value; i < COUNT; i++) {
        if (!are_sent) {
            values[i] = i;
            MPI_Isend(&values[i], 1, MPI_INT, 0, i % 3, self, &requests[i]);
            continue;
        }
        MPI_Recv(&value, 1, MPI_INT, 0, MPI_ANY_TAG, self, MPI_STATUS_IGNORE);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        if (value != i)
            MPI_Abort(self, 1);
    }
    if (are_sent)
        MPI_Comm_free(&self);
}

static void step_take(const char *step)
{
    if (!strcmp(step, "open"))
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    else if (!strcmp(step, "close"))
        MPI_Session_finalize(&session);
    else if (!strcmp(step, "self"))
        sum_over(set_named("mpi://SELF"));
    else if (!strcmp(step, "world"))
        sum_over(set_named("mpi://WORLD"));
    else if (!strcmp(step, "pair"))
        sum_over(first_two());
    else if (!strcmp(step, "send") || !strcmp(step, "receive"))
        self_messages(*step == 'r');
    else if (!strcmp(step, "init"))
        MPI_Init(NULL, NULL);
    else if (!strcmp(step, "finalize"))
        MPI_Finalize();
    else if (!strcmp(step, "vanish"))
        execlp("sh", "sh", "-c", "(sleep 0.5; : >vanished) >/dev/null 2>&1 &", NULL);
    else if (*step == '+')
        fclose(fopen(step + 1, "w"));
    else
        while (access(step, F_OK))
            usleep(1000);
}

int main(int count, char **steps)
{
    for (int i = 1; i < count; i++)
        step_take(steps[i]);
    return 0;
}
