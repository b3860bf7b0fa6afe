/* `mishaps CASE [ARGUMENT]`: MPI programs that crash, overrun a buffer, flood a peer or make an error. */
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <unistd.h>

enum { LONG = 8 << 20, HANDLER_STATUS = 7 };

static int rank, alerts[2];
static const char *argument;

static void *use_mpi(void *unused)
{
    for (int i = 0, found; i < 100; i++)
        MPI_Iprobe(0, 0, MPI_COMM_SELF, &found, MPI_STATUS_IGNORE);
    return unused;
}

static void use_mpi_on_second_thread(void)
{
    pthread_t thread;

    pthread_create(&thread, NULL, use_mpi, NULL);
    pthread_join(thread, NULL);
}

static void report_and_abort(int number)
{
    char host[MPI_MAX_PROCESSOR_NAME], text[MPI_MAX_ERROR_STRING];
    int own, ranks, length;

    (void)number;
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Get_processor_name(host, &length);
    MPI_Error_string(MPI_ERR_BUFFER, text, &length);
    dprintf(STDOUT_FILENO, "rank %d of %d crashed\n", own, ranks);
    MPI_Abort(MPI_COMM_WORLD, HANDLER_STATUS);
}

static void name_and_abort(int number)
{
    char name[MPI_MAX_OBJECT_NAME];

    MPI_Comm_get_name(MPI_COMM_WORLD, name, &(int){0});
    report_and_abort(number);
}

static void alert_watchdog(int number)
{
    if (write(alerts[1], &number, sizeof number) == sizeof number)
        for (;;)
            pause();
}

static void *watch(void *unused)
{
    int number;

    if (read(alerts[0], &number, sizeof number) == sizeof number)
        report_and_abort(number);
    return unused;
}

/* Only the first megabyte is there. */
static char *short_buffer(void)
{
    char *buffer = mmap(NULL, LONG, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    mprotect(buffer, 1 << 20, PROT_READ | PROT_WRITE);
    return buffer;
}

static void *hold_output(void *unused)
{
    flockfile(stdout);
    return unused;
}

/* Rank 0 faults inside MPI. */
static void crash(void)
{
    char *buffer = short_buffer() + LONG / 2;
    pthread_t thread;

    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = report_and_abort}, NULL);
    if (!strcmp(argument, "progress-thread")) {
        MPI_Request request;
        MPI_Datatype alternate;

        /* Memory with gaps is written by its own process, and this is more than a ring holds. */
        MPI_Type_vector(250000, 1, 2, MPI_INT, &alternate);
        MPI_Type_commit(&alternate);
        if (rank == 0)
            MPI_Irecv(buffer, 1, alternate, 1, 0, MPI_COMM_WORLD, &request);
        else
            MPI_Ssend(short_buffer(), 250000, MPI_INT, 0, 0, MPI_COMM_WORLD);
        for (;;)
            pause();
    }
    use_mpi_on_second_thread();
    if (!strcmp(argument, "locked-query")) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = name_and_abort}, NULL);
    } else if (!strcmp(argument, "watchdog") && pipe(alerts) == 0) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = alert_watchdog}, NULL);
        pthread_create(&thread, NULL, watch, NULL);
        pthread_detach(thread);
    } else if (!strcmp(argument, "output-held") && rank == 0) {
        pthread_create(&thread, NULL, hold_output, NULL);
        pthread_join(thread, NULL);
    }
    if (rank == 0)
        MPI_Send(buffer, 1000, MPI_BYTE, 0, 0, MPI_COMM_SELF);
    MPI_Barrier(MPI_COMM_WORLD);
}

static volatile sig_atomic_t answers, wrong_answers;

static void ask_rank(int number)
{
    int own = -1;

    (void)number;
    MPI_Comm_rank(MPI_COMM_WORLD, &own);
    wrong_answers += own != rank;
    answers++;
}

/* The handler returns, to whatever call it interrupted. */
static void sample(void)
{
    use_mpi_on_second_thread();
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ask_rank}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (int enough = 0; !enough;) {
        enough = answers > 500;
        MPI_Allreduce(MPI_IN_PLACE, &enough, 1, MPI_INT, MPI_LAND, MPI_COMM_WORLD);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%d wrong\n", wrong_answers);
}

static void overrun(void)
{
    char *buffer = rank == !strcmp(argument, "receive") ? short_buffer() : calloc(LONG, 1);

    if (rank == 0)
        MPI_Send(buffer, LONG, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    else
        MPI_Recv(buffer, LONG, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    exit(*buffer);
}

/* Rank 1 never receives, and may have only 100 MiB of data. */
static void flood(void)
{
    static char data[8000];

    setrlimit(RLIMIT_DATA, &(struct rlimit){100 << 20, 100 << 20});
    while (rank == 0)
        MPI_Send(data, sizeof data, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
    MPI_Recv(data, 1, MPI_BYTE, 0, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static const char *handler_name(MPI_Comm comm)
{
    MPI_Errhandler handler;

    MPI_Comm_get_errhandler(comm, &handler);
    return handler == MPI_ERRORS_RETURN ? "return" : handler == MPI_ERRORS_ABORT ? "abort" : "fatal";
}

/* It spawns itself once, with the argument as the child's initial handler unless that is "unset". */
static void show_handlers(const char *program)
{
    char value[MPI_MAX_INFO_VAL];
    MPI_Comm other;
    MPI_Info info;

    MPI_Comm_get_parent(&other);
    MPI_Info_get_string(MPI_INFO_ENV, "mpi_initial_errhandler", &(int){sizeof value}, value, &(int){0});
    printf("%s: %s %s %s %s\n", other == MPI_COMM_NULL ? "parent" : "child", value, handler_name(MPI_COMM_WORLD),
           handler_name(MPI_COMM_SELF), other == MPI_COMM_NULL ? "-" : handler_name(other));
    if (other == MPI_COMM_NULL) {
        MPI_Info_create(&info);
        if (strcmp(argument, "unset") != 0)
            MPI_Info_set(info, "mpi_initial_errhandler", argument);
        MPI_Comm_spawn(program, (char *[]){"handlers", NULL}, 1, info, 0, MPI_COMM_SELF, &other, MPI_ERRCODES_IGNORE);
        MPI_Info_free(&info);
    }
    MPI_Comm_disconnect(&other);
}

int main(int count, char **words)
{
    const char *name = count > 1 ? words[1] : "";

    argument = count > 2 ? words[2] : "";
    if (!strcmp(name, "early"))
        return MPI_Barrier(MPI_COMM_WORLD) == MPI_ERR_OTHER ? 3 : 0;
    MPI_Init_thread(NULL, NULL, strcmp(name, "flood") ? MPI_THREAD_MULTIPLE : MPI_THREAD_FUNNELED, &(int){0});
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(name, "crash"))
        crash();
    else if (!strcmp(name, "sample"))
        sample();
    else if (!strcmp(name, "overrun"))
        overrun();
    else if (!strcmp(name, "flood"))
        flood();
    else
        show_handlers(words[0]);
    return MPI_Finalize();
}
