/* The PMI-1 client. The launcher leaves a connected socket in PMI_FD, and every call is one line out and one back.
 * The socket serves one process at a time, so the process that takes it closes it on exec. */
#include "base/clock.h"
#include "base/error.h"
#include "boot/farewell.h"
#include "boot/launcher.h"
#include "boot/lifeline.h"
#include "boot/pmi.h"
#include "boot/rejoin.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INIT_REQUEST "cmd=init pmi_version=1 pmi_subversion=1"

static int launcher_socket;
static bool is_mpiexec, is_closed, has_said_farewell;
static char store_name[PMI_NAME_LIMIT + 1] = PMI_GODWIT_STORE;
static char reply[PMI_LINE_LIMIT];

static int launcher_lost(const char *why)
{
    return FAIL(ERR_OTHER, "lost the connection to the launcher: %s. See the launcher's own messages.", why);
}

static int reply_read(const char *expected)
{
    char command[PMI_KEY_LIMIT];
    size_t length = 0;
    bool is_too_long = false;

    while (!length || reply[length - 1] != '\n') {
        /* Slurm's mapping has no bound. The line is read to its end, so that the next reply is found. */
        if (length == sizeof reply - 1) {
            is_too_long = true;
            length = 0;
        }
        ssize_t count = read(launcher_socket, reply + length, sizeof reply - 1 - length);
        if (count > 0)
            length += (size_t)count;
        else if (!count || errno != EINTR)
            return launcher_lost(count ? strerror(errno) : "it hung up");
    }
    if (is_too_long)
        return FAIL(ERR_OTHER, "the launcher's \"%s\" is longer than PMI-1 allows. Use another launcher.", expected);
    reply[length - 1] = '\0';
    if (!pmi_field(reply, "cmd", command, sizeof command) || strcmp(command, expected) != 0 ||
        pmi_number(reply, "rc", 0))
        return FAIL(ERR_OTHER, "the launcher answered \"%s\" where a successful \"%s\" was due. See its own messages.",
                    reply, expected);
    return OK;
}

/* Sends one line and, unless `expected` is NULL, leaves the answer of that name in `reply`. */
static PRINTF(2, 3) int request(const char *expected, const char *format, ...)
{
    char line[PMI_LINE_LIMIT];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(line, sizeof line - 1, format, arguments);
    va_end(arguments);
    size_t length = strlen(line);
    line[length++] = '\n';
    for (size_t sent = 0; sent < length;) {
        ssize_t count = send(launcher_socket, line + sent, length - sent, MSG_NOSIGNAL);
        if (count >= 0)
            sent += (size_t)count;
        else if (errno != EINTR)
            return launcher_lost(strerror(errno));
    }
    return expected ? reply_read(expected) : OK;
}

static int plain_describe(int nodes[])
{
    char mapping[PMI_LINE_LIMIT];

    TRY(request("my_kvsname", "cmd=get_my_kvsname"));
    pmi_field(reply, "kvsname", store_name, sizeof store_name);
    if (request("appnum", "cmd=get_appnum") == OK)
        job.program = pmi_number(reply, "appnum", -1);
    if (request("universe_size", "cmd=get_universe_size") == OK)
        job.universe_size = pmi_number(reply, "size", -1);
    if (request("get_result", "cmd=get kvsname=%s key=PMI_process_mapping", store_name) != OK ||
        !pmi_field(reply, "value", mapping, sizeof mapping) || !pmi_mapping_parse(mapping, job.size, nodes))
        nodes[0] = -1;
    return OK;
}

/* After the farewell, only a signal shows a failure. Hydra looks for that when the output closes, which a child delays
 * until this process can be reaped. */
static void failure_show(void)
{
    /* A fork that runs none of the program's handlers. */
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
        nanosleep(&(struct timespec){.tv_nsec = SECOND / 2}, NULL);
        _exit(0);
    }
    raise(SIGKILL);
}

static void plain_abort(int status)
{
    if (has_said_farewell && !is_closed)
        failure_show();
    request(NULL, "cmd=abort exitcode=%d", pmi_abort_status(status));
}

static int plain_put(const char *key, const char *value)
{
    return request("put_result", "cmd=put kvsname=%s key=%s-%d value=%s", store_name, key, job.rank, value);
}

static int plain_fence(void)
{
    return request("barrier_out", "cmd=barrier_in");
}

static int plain_get(int rank, const char *key, char value[BOOT_VALUE_LIMIT])
{
    if (has_said_farewell)
        return archive_get(rank, key, value);
    TRY(request("get_result", "cmd=get kvsname=%s key=%s-%d", store_name, key, rank));
    return pmi_field(reply, "value", value, BOOT_VALUE_LIMIT) ? OK : FAIL(ERR_OTHER, LAUNCHER_NO_VALUE, rank, key);
}

static void farewell_say(void)
{
    deputy_instruct(launcher_socket, false);
    request("finalize_ack", "cmd=finalize");
    has_said_farewell = true;
}

static int plain_announce(bool is_open)
{
    is_closed = !is_open;
    if (has_said_farewell)
        return OK;
    if (is_open) {
        deputy_instruct(launcher_socket, false);
    } else if ((job.has_finalized && job.size <= ARCHIVED_RANKS_MOST) || !deputy_instruct(launcher_socket, true)) {
        archive_fill(plain_get);
        farewell_say();
    }
    return OK;
}

/* A process that leaves with MPI open has failed, and the launcher learns that from the missing farewell. */
static void plain_leave(void)
{
    if (is_closed && !has_said_farewell) {
        farewell_say();
    } else if (!is_closed && has_said_farewell) {
        error_report("the process exits with a session open, which fails the job. Call MPI_Session_finalize first.");
        fflush(NULL);
        failure_show();
    }
}

static int mpiexec_describe(int nodes[])
{
    char *hints = getenv("PMI_GODWIT");

    job.machine_size = variable_number("PMI_GODWIT_MACHINE_RANKS") > 0 ? job.size : 0;
    if (hints) {
        job.program = (int)strtol(hints + strcspn(hints, " "), &hints, 10);
        job.universe_size = (int)strtol(hints, &hints, 10);
        if (pmi_mapping_parse(hints + strspn(hints, " "), job.size, nodes))
            return OK;
    }
    return FAIL(ERR_OTHER, "PMI_GODWIT is malformed. Use the mpiexec that came with this library.");
}

static int mpiexec_announce(bool is_open)
{
    return request(NULL, "%s quiet=1 session=%d", is_open ? INIT_REQUEST : "cmd=finalize", job.by_session);
}

static void mpiexec_abort(int status)
{
    signal(SIGTERM, SIG_IGN);
    request(NULL, "cmd=abort exitcode=%d", status);
}

static int mpiexec_put(const char *key, const char *value)
{
    return request(NULL, "cmd=put quiet=1 kvsname=%s key=%s-%d value=%s", store_name, key, job.rank, value);
}

bool boot_await_turn_to_fail(int blamed)
{
    if (is_mpiexec)
        return request("turn", "cmd=failing blames=%d", blamed) || !pmi_number(reply, "grace", 0);

    /* Other launchers give no turns, and take the status of the first failure that they hear of. So the blamed rank, or
     * else rank 0, gets a head start. */
    struct timespec until = clock_span(clock_now() + (blamed >= 0 || job.rank ? SECOND : 0));

    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL))
        continue;
    return true;
}

bool pmi_hand_over(int socket)
{
    static char line[] = "cmd=inquiries quiet=1\n";
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof socket)];
    } control = {.space = ""};
    struct msghdr message = {.msg_iov = &(struct iovec){line, strlen(line)},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};

    control.header =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof socket), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&control.header), &socket, sizeof socket);
    return is_mpiexec && TEMP_FAILURE_RETRY(sendmsg(launcher_socket, &message, MSG_NOSIGNAL)) > 0;
}

bool pmi_socket_is_open(void)
{
    struct stat status;

    return !fstat(variable_number("PMI_FD"), &status) && S_ISSOCK(status.st_mode);
}

int pmi_attach(const struct launcher **launcher)
{
    static const struct launcher plain = {.needs_archive = true,
                                          .describe = plain_describe,
                                          .announce = plain_announce,
                                          .leave = plain_leave,
                                          .abort = plain_abort,
                                          .put = plain_put,
                                          .fence = plain_fence,
                                          .get = plain_get};
    static const struct launcher mpiexec = {.is_mpiexec = true,
                                            .describe = mpiexec_describe,
                                            .announce = mpiexec_announce,
                                            .abort = mpiexec_abort,
                                            .put = mpiexec_put,
                                            .fence = plain_fence,
                                            .get = plain_get};
    const char *hints = getenv("PMI_GODWIT");
    struct stat status;

    int fd = variable_number("PMI_FD"), rank = variable_number("PMI_RANK"), size = variable_number("PMI_SIZE");
    bool was_closed = !pmi_socket_is_open();

    if (was_closed)
        fd = rejoin_connect(rank);
    if (fstat(fd, &status))
        return FAIL(ERR_OTHER,
                    "PMI_FD=%s is not an open socket, so the launcher cannot be reached. Make the script that starts "
                    "this program keep that descriptor open; to run one rank alone, set PMI_FD=-1.",
                    getenv("PMI_FD"));
    if (rank < 0 || rank >= size)
        return FAIL(ERR_OTHER,
                    "PMI_RANK and PMI_SIZE do not name a rank of a job. Leave them as the launcher set them.");

    is_mpiexec = was_closed || (hints && strtoull(hints, NULL, 10) == status.st_ino);
    job.rank = rank;
    job.size = size;
    launcher_socket = fd;
    if (!is_mpiexec)
        TRY(request("response_to_init", INIT_REQUEST));
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    lifeline_take();
    *launcher = is_mpiexec ? &mpiexec : &plain;
    return OK;
}
