/* Starting and ending MPI, and questions about the library and the machine. */
#include "api/environment.h"

#include "api/args.h"
#include "api/attribute.h"
#include "api/buffered.h"
#include "api/entry.h"
#include "api/language.h"
#include "api/lifetime.h"
#include "api/session.h"
#include "base/clock.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "coll/coll.h"
#include "comm/answer.h"
#include "p2p/core/envelope.h"
#include "p2p/core/request.h"
#include "p2p/engine.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

_Atomic enum api_phase world_phase;
static int thread_level;
static pthread_t main_thread;

const char *thread_level_name(int level)
{
    return level == MPI_THREAD_SINGLE       ? "MPI_THREAD_SINGLE"
           : level == MPI_THREAD_FUNNELED   ? "MPI_THREAD_FUNNELED"
           : level == MPI_THREAD_SERIALIZED ? "MPI_THREAD_SERIALIZED"
           : level == MPI_THREAD_MULTIPLE   ? "MPI_THREAD_MULTIPLE"
                                            : NULL;
}

static void describe_command(struct info *info, int argc, char *argv[])
{
    /* The words, each ended by a zero, as far as an info value can hold them. */
    char line[MPI_MAX_INFO_VAL + 1] = "";
    ssize_t length = 0;

    for (int i = 0; i < argc && length < MPI_MAX_INFO_VAL; i++)
        length += api_copy_text(line + length, sizeof line - (size_t)length, argv[i]) + 1;
    if (!argc) {
        int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);

        if (file < 0)
            return;
        length = read(file, line, sizeof line - 1);
        close(file);
    }
    info_set(info, "command", line);

    ssize_t first = (ssize_t)strlen(line) + 1;

    for (ssize_t i = first; i < length - 1; i++)
        if (!line[i])
            line[i] = ' ';
    if (first < length)
        info_set(info, "argv", line + first);
}

void environment_describe(struct info *info, int argc, char *argv[])
{
    char folder[MPI_MAX_INFO_VAL + 1], handler[CHOICE_LIMIT];
    struct utsname system;

    describe_command(info, argc, argv);
    uname(&system);
    info_set(info, "host", system.nodename);
    info_set(info, "arch", system.machine);
    choice_name(INITIAL_ERRHANDLERS, setting_initial_errhandler(), handler);
    info_set(info, "mpi_initial_errhandler", handler);
    if (getcwd(folder, sizeof folder))
        info_set(info, "wdir", folder);
}

/* Every level costs the same, so a program gets the one that it asks for. */
int api_init_thread(int *argc, char ***argv, int required, int *provided)
{
    if (world_phase != API_UNOPENED)
        return FAIL(ERR_OTHER, "MPI can be initialized only once. Ask MPI_Initialized first.");
    if (!thread_level_name(required))
        return FAIL(ERR_ARG, "%d is no thread level. Pass one of the MPI_THREAD_ constants.", required);

    if (comm_world) {
        TRY(lifetime_await_peers());
        TRY(group_check_present(comm_world->local));
    }
    TRY(lifetime_open(false));
    comm_world->team.object.handles = comm_self->team.object.handles = 1;
    *provided = thread_level = required;
    threads_take_turns =
        (required == MPI_THREAD_FUNNELED || required == MPI_THREAD_SERIALIZED) && !lifetime_is_shared();
    main_thread = pthread_self();
    world_phase = API_OPEN;

    bool given = argc && *argc > 0 && argv && *argv;

    environment_describe(&info_environment, given ? *argc : 0, given ? *argv : NULL);
    info_set_number(&info_environment, "maxprocs", job.size);
    info_set(&info_environment, "thread_level", thread_level_name(thread_level));
    return OK;
}

int api_init(int *argc, char ***argv)
{
    int provided;

    return api_init_thread(argc, argv, MPI_THREAD_SINGLE, &provided);
}

/* Lets messages whose requests were freed arrive. Mostly there are none, and this costs one reduction. */
static int settle_with_all(void)
{
    int unsettled = !engine_settled();

    TRY(coll_allreduce(&comm_world->team, OP_LOR, (struct buffer){&unsettled, 1, datatype_int}));
    if (!unsettled)
        return OK;
    if (lifetime_is_shared())
        session_await(NULL, request_is_abandoned);
    else
        engine_settle();
    return coll_barrier(&comm_world->team);
}

/* Another job takes no part in the settling, so it may not even have begun the send. */
static bool request_is_abandoned_between_jobs(const struct request *request)
{
    return request_is_abandoned(request) && !request->sending && team_spans_jobs(request->team);
}

int api_finalize(void)
{
    if (!world_is_open())
        return FAIL(ERR_OTHER, "only sessions are open. Call MPI_Finalize once, after MPI_Init.");
    TRY(attributes_at_finalize());
    TRY(buffered_at_finalize());
    session_await(NULL, request_is_abandoned_between_jobs);
    comm_world->team.blocking_tag = TAG_FINALIZING;
    TRY(settle_with_all());
    comm_world->team.object.handles = comm_self->team.object.handles = 0;
    job.has_finalized = true;
    lifetime_close();
    world_phase = API_CLOSED;
    return OK;
}

int api_initialized(int *flag)
{
    *flag = world_phase != API_UNOPENED;
    return OK;
}

int api_finalized(int *flag)
{
    *flag = world_phase == API_CLOSED;
    return OK;
}

int api_query_thread(int *provided)
{
    *provided = world_is_open() ? thread_level : MPI_THREAD_MULTIPLE;
    return OK;
}

int api_is_thread_main(int *flag)
{
    *flag = pthread_equal(pthread_self(), main_thread) != 0;
    return OK;
}

/* It takes no lock, so that it works in a signal handler that interrupted MPI. The whole job ends, whatever `comm`. */
int api_abort(MPI_Comm comm, int errorcode)
{
    (void)comm;
    boot_abort(errorcode);
}

int api_get_version(int *version, int *subversion)
{
    *version = MPI_VERSION;
    *subversion = MPI_SUBVERSION;
    return OK;
}

int api_abi_get_version(int *version, int *subversion)
{
    *version = ABI_VERSION;
    *subversion = ABI_SUBVERSION;
    return OK;
}

int api_abi_get_info(MPI_Info *handle)
{
    struct info *info = info_give(NULL, handle);

    info_set_number(info, "mpi_aint_size", sizeof(MPI_Aint));
    info_set_number(info, "mpi_count_size", sizeof(MPI_Count));
    info_set_number(info, "mpi_offset_size", sizeof(MPI_Offset));
    return OK;
}

int api_get_library_version(char *version, int *resultlen)
{
    static const char text[] = "Godwit " GODWIT_VERSION " (MPI 5.0, " ABI_NAME " ABI)";

    TRY(arg_pointer(version, "version"));
    *resultlen = api_copy_text(version, MPI_MAX_LIBRARY_VERSION_STRING, text);
    return OK;
}

int api_get_processor_name(char *name, int *resultlen)
{
    struct utsname system;

    TRY(arg_pointer(name, "name"));
    uname(&system);
    *resultlen = api_copy_text(name, MPI_MAX_PROCESSOR_NAME, system.nodename);
    return OK;
}

double api_wtime(void)
{
    return (double)clock_now() / SECOND;
}

double api_wtick(void)
{
    struct timespec tick;

    clock_getres(CLOCK_MONOTONIC, &tick);
    return (double)tick.tv_sec + (double)tick.tv_nsec / SECOND;
}

int arg_alignment(const struct info *hints, size_t *alignment)
{
    const char *asked = info_get(hints, "mpi_minimum_memory_alignment");
    char *end;

    if (!asked)
        return OK;

    long number = strtol(asked, &end, 10);

    if (*end || number <= 0 || number & (number - 1))
        return FAIL(ERR_INFO_VALUE, "mpi_minimum_memory_alignment is \"%s\". Give a power of two.", asked);
    *alignment = MAX(*alignment, (size_t)number);
    return OK;
}

int api_alloc_mem(MPI_Aint size, struct info *hints, void *baseptr)
{
    size_t alignment = CACHE_LINE;
    void *block;

    if (size < 0)
        return FAIL(ERR_ARG, "the size %ld is negative. Pass 0 or more.", (long)size);
    TRY(arg_pointer(baseptr, "baseptr"));
    TRY(arg_alignment(hints, &alignment));
    if (posix_memalign(&block, alignment, (size_t)size))
        return FAIL(ERR_NO_MEM, "there is no memory for %ld bytes. Ask for less.", (long)size);
    memcpy(baseptr, &block, sizeof block);
    return OK;
}

int api_free_mem(void *base)
{
    free(base);
    return OK;
}

/* The standard gives this call no effect: it is there for profiling libraries to intercept. */
int api_pcontrol(const int level)
{
    (void)level;
    return MPI_SUCCESS;
}

MPI_Aint api_aint_add(MPI_Aint base, MPI_Aint disp)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)disp);
}

MPI_Aint api_aint_diff(MPI_Aint addr1, MPI_Aint addr2)
{
    return (MPI_Aint)((uintptr_t)addr1 - (uintptr_t)addr2);
}
