/* Generalized requests.
 * run: 1 +threads
 * abis: all
 */
#include "outside.h"

#include <pthread.h>

/* Each callback adds a letter to `calls`, and calls MPI. */
struct job {
    char calls[16];
    int query_code, free_code, cancel_code;
    MPI_Request request;
};

static int note(struct job *job, char call, int code)
{
    job->calls[strlen(job->calls)] = call;
    MPI_Barrier(MPI_COMM_SELF);
    return code;
}

static int query(void *job, MPI_Status *status)
{
    status->MPI_SOURCE = 3;
    status->MPI_TAG = 4;
    MPI_Status_set_elements(status, MPI_INT, 5);
    MPI_Status_set_cancelled(status, strchr(((struct job *)job)->calls, 'c') != NULL);
    return note(job, 'q', ((struct job *)job)->query_code);
}

static int release(void *job)
{
    return note(job, 'f', ((struct job *)job)->free_code);
}

static int cancel(void *job, int complete)
{
    return note(job, complete ? 'C' : 'c', ((struct job *)job)->cancel_code);
}

static MPI_Request begin(struct job *job)
{
    MPI_Grequest_start(query, release, cancel, job, &job->request);
    return job->request;
}

static void test_life(void)
{
    struct job job = {0};
    MPI_Request request = begin(&job);
    MPI_Status status = {.MPI_ERROR = 77};
    int flag, count;

    MPI_Test(&request, &flag, &status);
    CHECK(!flag);
    MPI_Cancel(&request);
    MPI_Grequest_complete(request);
    MPI_Cancel(&request);
    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    CHECK(flag && !strcmp(job.calls, "cCq"));
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    MPI_Test_cancelled(&status, &flag);
    CHECK(status.MPI_SOURCE == 3 && status.MPI_TAG == 4 && status.MPI_ERROR == 77 && count == 5 && flag);
    CHECK(request == MPI_REQUEST_NULL && !strcmp(job.calls, "cCqqf"));
}

static void test_freeing(void)
{
    struct job early = {0}, late = {0};
    MPI_Request request = begin(&early);

    MPI_Request_free(&request);
    CHECK(request == MPI_REQUEST_NULL && !*early.calls);
    MPI_Grequest_complete(early.request);
    MPI_Grequest_complete(begin(&late));
    MPI_Request_free(&late.request);
    CHECK(!strcmp(early.calls, "f") && !strcmp(late.calls, "f"));
}

static void *complete_when_asleep(void *job)
{
    await_sleep(getpid());
    MPI_Grequest_complete(((struct job *)job)->request);
    return NULL;
}

static void test_another_thread(void)
{
    struct job first = {0}, second = {0};
    MPI_Request requests[] = {begin(&first), begin(&second)};
    pthread_t thread;

    MPI_Grequest_complete(requests[0]);
    pthread_create(&thread, NULL, complete_when_asleep, &second);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    pthread_join(thread, NULL);
    CHECK(!strcmp(first.calls, "qf") && !strcmp(second.calls, "qf"));
}

static void test_errors(void)
{
    struct job jobs[] = {{.cancel_code = MPI_ERR_OP}, {.query_code = MPI_ERR_IO}, {.free_code = MPI_ERR_WIN}};
    MPI_Request requests[3];
    MPI_Status statuses[3];

    errors_return(true);
    for (int i = 0; i < 3; i++)
        MPI_Grequest_complete(requests[i] = begin(&jobs[i]));
    CHECK_CLASS(MPI_Grequest_complete(requests[0]), MPI_ERR_REQUEST);
    CHECK_CLASS(MPI_Cancel(&requests[0]), MPI_ERR_OP);
    CHECK_CLASS(MPI_Waitall(3, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPI_SUCCESS && statuses[1].MPI_ERROR == MPI_ERR_IO);
    CHECK(statuses[2].MPI_ERROR == MPI_ERR_WIN && !strcmp(jobs[1].calls, "qf"));
}

int main(void)
{
    test_open(MPI_THREAD_MULTIPLE);
    test_life();
    test_freeing();
    test_another_thread();
    test_errors();
    MPI_Finalize();
    return 0;
}
