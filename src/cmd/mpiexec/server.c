#include "cmd/mpiexec/server.h"

#include "base/clock.h"
#include "base/memory.h"
#include "boot/store.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/foreign.h"
#include "cmd/mpiexec/inquiry.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/tree.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The call has this number on every architecture. Headers before Linux 5.3 lack it. */
enum { PIDFD_OPEN = 434, OPENER_CHECK_INTERVAL = SECOND / 4 };

struct client *clients;
static struct store store;
static int barrier_count;

void server_open(void)
{
    clients = memory_zeroed((size_t)placement.ranks, sizeof *clients);
    for (int rank = 0; rank < placement.ranks; rank++)
        clients[rank].socket = clients[rank].process_fd = -1;
    store_put(&store, "PMI_process_mapping", strlen(placement.mapping) < PMI_VALUE_LIMIT ? placement.mapping : "");
}

void server_add(int rank, pid_t pid, int socket)
{
    clients[rank].socket = socket;
    clients[rank].rank_pid = pid;
    clients[rank].line = memory_zeroed(1, PMI_LINE_LIMIT);
}

static void client_lose(struct client *client)
{
    descriptor_close(&client->process_fd);
    if (client->state == CLIENT_OPEN && !client->lost_time)
        client->lost_time = clock_now();
}

/* A client waits for each reply, so its socket has room. One that does not wait has broken the protocol. */
static PRINTF(2, 3) void client_reply(struct client *client, const char *format, ...)
{
    char line[PMI_LINE_LIMIT];
    va_list arguments;

    va_start(arguments, format);
    int length = vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    if (TEMP_FAILURE_RETRY(send(client->socket, line, (size_t)length, MSG_NOSIGNAL)) < 0 && errno == EAGAIN)
        client->state = CLIENT_GARBLED;
}

/* A script keeps the socket open after its MPI program dies, so such a program is watched by itself. */
static void client_open(struct client *client, pid_t sender, bool by_session)
{
    descriptor_close(&client->process_fd);
    if (client->state == CLIENT_NEW) {
        client->by_session = by_session;
        tree_send((struct message){MESSAGE_OPENED, .subject = (int)(client - clients), .number = by_session});
    }
    client->state = CLIENT_OPEN;
    client->opener_pid = sender;
    if (sender == client->rank_pid)
        return;
    client->process_fd = (int)syscall(PIDFD_OPEN, sender, 0);
    if (client->process_fd < 0 && errno == ESRCH)
        client_lose(client);
}

static void client_close(struct client *client)
{
    descriptor_close(&client->process_fd);
    client->state = CLIENT_CLOSED;
    client->lost_time = 0;
}

static void barrier_leave(void)
{
    barrier_count = 0;
    for (int rank = 0; rank < placement.ranks; rank++) {
        clients[rank].in_barrier = false;
        if (clients[rank].socket >= 0)
            client_reply(&clients[rank], "cmd=barrier_out rc=0\n");
    }
}

static void barrier_enter(struct client *client)
{
    barrier_count += !client->in_barrier;
    client->in_barrier = true;
    if (barrier_count < placement.ranks || !tree_is_root())
        return;
    tree_send((struct message){.kind = MESSAGE_FENCED});
    barrier_leave();
}

static void value_publish(const char *key, const char *value)
{
    char pair[PMI_LINE_LIMIT];
    int length = snprintf(pair, sizeof pair, "%s%c%s", key, '\0', value);

    store_put(&store, key, value);
    tree_send((struct message){MESSAGE_PUT, .bytes = pair, .length = (size_t)length});
}

void server_forget(int rank)
{
    if (!clients[rank].in_barrier || clients[rank].state == CLIENT_NEW)
        return;
    barrier_count--;
    clients[rank].in_barrier = false;
    clients[rank].state = CLIENT_NEW;
}

void server_excuse(int rank)
{
    const char *last = store_get(&store, PMI_KEY_LAST_ABSENT "-0");
    char key[PMI_KEY_LIMIT], word[sizeof "-2147483648"];

    if (clients[rank].in_barrier)
        return;
    snprintf(key, sizeof key, PMI_KEY_ABSENT "-%d", rank);
    snprintf(word, sizeof word, "%d", rank);
    if (!store_get(&store, key)) {
        value_publish(key, last ? last : "-1");
        value_publish(PMI_KEY_LAST_ABSENT "-0", word);
    }
    barrier_enter(&clients[rank]);
}

void server_give_turn(int rank, bool has_grace)
{
    clients[rank].turn = TURN_UNWANTED;
    client_reply(&clients[rank], "cmd=turn rc=0 grace=%d\n", has_grace);
}

void server_handle(const struct message *message)
{
    if (message->kind == MESSAGE_OPENED)
        clients[message->subject].by_session = message->number;
    if (message->kind == MESSAGE_PUT && strlen(message->bytes) < message->length)
        store_put(&store, message->bytes, message->bytes + strlen(message->bytes) + 1);
    else if (message->kind == MESSAGE_OPENED)
        clients[message->subject].state = CLIENT_OPEN;
    else if (message->kind == MESSAGE_FENCING)
        barrier_enter(&clients[message->subject]);
    else if (message->kind == MESSAGE_FENCED)
        barrier_leave();
}

static void request_handle(struct client *client, const char *line, pid_t sender)
{
    char command[PMI_KEY_LIMIT] = "", key[PMI_KEY_LIMIT + 1], value[PMI_VALUE_LIMIT + 1];
    bool answers = !pmi_number(line, "quiet", 0), has_key = pmi_field(line, "key", key, sizeof key);

    pmi_field(line, "cmd", command, sizeof command);
    if (!strcmp(command, "init")) {
        /* A script's next program must not hide the death of the one before. */
        if (client->state == CLIENT_OPEN && sender != client->opener_pid) {
            client_lose(client);
            descriptor_close(&client->socket);
            return;
        }
        if (answers)
            foreign_check_client((int)(client - clients), sender);
        client_open(client, sender, pmi_number(line, "session", 0));
        if (answers)
            client_reply(client, "cmd=response_to_init rc=%d pmi_version=1 pmi_subversion=1\n",
                         pmi_number(line, "pmi_version", 0) == 1 ? 0 : -1);
    } else if (!strcmp(command, "finalize")) {
        client_close(client);
        if (answers)
            client_reply(client, "cmd=finalize_ack rc=0\n");
    } else if (!strcmp(command, "put") && has_key && pmi_field(line, "value", value, sizeof value)) {
        value_publish(key, value);
        if (answers)
            client_reply(client, "cmd=put_result rc=0\n");
    } else if (!strcmp(command, "get") && has_key) {
        const char *found = store_get(&store, key);

        client_reply(client, "cmd=get_result %s%s\n",
                     found ? "rc=0 value=" : "rc=-1 msg=not_found:", found ? found : key);
    } else if (!strcmp(command, "barrier_in")) {
        tree_send((struct message){MESSAGE_FENCING, .subject = (int)(client - clients)});
        barrier_enter(client);
    } else if (!strcmp(command, "abort")) {
        client->state = CLIENT_ABORTED;
        client->abort_code = pmi_number(line, "exitcode", 1);
    } else if (!strcmp(command, "failing")) {
        client->turn = TURN_WANTED;
        client->blamed = pmi_number(line, "blames", -1);
    } else if (!strcmp(command, "get_maxes")) {
        client_reply(client, "cmd=maxes rc=0 kvsname_max=%d keylen_max=%d vallen_max=%d\n", PMI_NAME_LIMIT,
                     PMI_KEY_LIMIT, PMI_VALUE_LIMIT);
    } else if (!strcmp(command, "get_my_kvsname")) {
        client_reply(client, "cmd=my_kvsname rc=0 kvsname=" PMI_GODWIT_STORE "\n");
    } else if (!strcmp(command, "get_appnum")) {
        client_reply(client, "cmd=appnum rc=0 appnum=%d\n",
                     (int)(placement.places[client - clients].program - options.programs));
    } else if (!strcmp(command, "get_universe_size")) {
        client_reply(client, "cmd=universe_size rc=0 size=%d\n", placement.universe_size);
    } else if (strcmp(command, "inquiries") != 0) {
        client->state = CLIENT_GARBLED;
    }
}

static bool client_is_heard(const struct client *client)
{
    return client->socket >= 0 && client->state != CLIENT_ABORTED && client->state != CLIENT_GARBLED;
}

/* False when nothing more is waiting. The kernel names the sender, in mpiexec's own PID namespace. */
static bool client_read(struct client *client)
{
    union {
        struct cmsghdr header;
        char space[CMSG_SPACE(sizeof(struct ucred)) + CMSG_LEN(sizeof(int))];
    } control;
    struct iovec room = {client->line + client->length, PMI_LINE_LIMIT - client->length};
    struct msghdr message = {
        .msg_iov = &room, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control.space};
    struct ucred sender = {.pid = client->rank_pid};

    if (!client_is_heard(client))
        return false;
    ssize_t count = TEMP_FAILURE_RETRY(recvmsg(client->socket, &message, MSG_CMSG_CLOEXEC));
    if (count <= 0) {
        if (!count || errno != EAGAIN) {
            client_lose(client);
            descriptor_close(&client->socket);
        }
        return false;
    }
    for (struct cmsghdr *header = CMSG_FIRSTHDR(&message); header; header = CMSG_NXTHDR(&message, header))
        if (header->cmsg_type == SCM_CREDENTIALS)
            memcpy(&sender, CMSG_DATA(header), sizeof sender);
        else if (header->cmsg_type == SCM_RIGHTS)
            inquiry_add((int)(client - clients), *(int *)memcpy(&(int){0}, CMSG_DATA(header), sizeof(int)));
    client->length += (size_t)count;
    for (char *end; client_is_heard(client) && (end = memchr(client->line, '\n', client->length));) {
        *end++ = '\0';
        request_handle(client, client->line, sender.pid);
        client->length -= (size_t)(end - client->line);
        memmove(client->line, end, client->length);
    }
    if (client->length == PMI_LINE_LIMIT)
        client->state = CLIENT_GARBLED;
    return true;
}

void server_collect(int rank)
{
    while (client_read(&clients[rank]))
        continue;
    inquiry_collect(rank);
}

static void socket_ready(void *client)
{
    client_read(client);
}

/* The process's last words may yet close MPI, and its successor may already have opened it. */
static void process_ended(void *subject)
{
    struct client *client = subject;

    server_collect((int)(client - clients));
    if (poll(&(struct pollfd){.fd = client->process_fd, .events = POLLIN}, 1, 0) > 0)
        client_lose(client);
}

/* Linux 4.18 has no pidfd, and some containers refuse it. */
static bool client_needs_checks(const struct client *client)
{
    return client->state == CLIENT_OPEN && client->opener_pid != client->rank_pid && client->opener_pid > 0 &&
           client->process_fd < 0 && !client->lost_time;
}

static void openers_check(void)
{
    static int64_t check_time;
    bool is_due = false;

    for (int i = 0; i < placement.own_count; i++) {
        struct client *client = &clients[placement.own_ranks[i]];
        pid_t opener = client->opener_pid;

        if (!client_needs_checks(client))
            continue;
        while (loop_due(check_time)) {
            check_time = clock_now() + OPENER_CHECK_INTERVAL;
            is_due = true;
        }
        if (is_due && process_has_ended(opener)) {
            server_collect(placement.own_ranks[i]);
            if (client->opener_pid == opener)
                client_lose(client);
        }
    }
}

void server_watch(void)
{
    openers_check();
    for (int i = 0; i < placement.own_count; i++) {
        struct client *client = &clients[placement.own_ranks[i]];

        if (client_is_heard(client)) {
            loop_watch(client->socket, POLLIN, socket_ready, client);
            loop_watch(client->process_fd, POLLIN, process_ended, client);
        }
    }
}
