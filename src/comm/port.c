/* The handshake is that of transport/tcp/handshake.h. Callers wait in the kernel's queue until an accept greets them,
 * and one that is welcomed answers with a byte, to show that it has not given up meanwhile. */
#include "comm/port.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/error.h"
#include "base/memory.h"
#include "boot/children.h"
#include "p2p/progress/wait.h"
#include "transport/tcp/business_card.h"
#include "transport/tcp/dial.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SCHEME "godwit:"

/* Past the limit the oldest caller is dropped; one that belongs here calls again. */
enum { CALLER_LIMIT = 64, GLANCE_MILLISECONDS = 10 };

struct callers {
    int count;
    struct caller list[CALLER_LIMIT];
};

struct port {
    struct list node;
    int listener;
    struct business_card card;
    struct callers callers;
};

static struct list ports = LIST_INIT(ports);

/* Lets other threads in, and turns the engine, which may have no progress thread. It may return before anything is
 * ready. */
static void descriptors_await(struct pollfd watched[], int count)
{
    bool advanced = progress_test();

    engine_unlock();
    poll(watched, (nfds_t)count, advanced ? 0 : GLANCE_MILLISECONDS);
    lock_enter();
}

int socket_swap(int socket, struct buffer out, struct buffer in)
{
    size_t unsent = buffer_bytes(out), unread = buffer_bytes(in);
    char *out_end = address_add(out.base, (int64_t)unsent), *in_end = address_add(in.base, (int64_t)unread);

    for (;;) {
        ssize_t sent =
            unsent ? TEMP_FAILURE_RETRY(send(socket, out_end - unsent, unsent, MSG_DONTWAIT | MSG_NOSIGNAL)) : 0;
        int cause = sent < 0 && errno != EAGAIN ? errno : 0;
        ssize_t taken = unread ? TEMP_FAILURE_RETRY(recv(socket, in_end - unread, unread, MSG_DONTWAIT)) : 0;

        if (unread && (!taken || (taken < 0 && errno != EAGAIN)))
            cause = taken ? errno : ECONNRESET;
        if (cause)
            return FAIL(ERR_PORT, "lost the other group's leader: %s. See that job's own messages.", strerror(cause));
        unsent -= (size_t)MAX(sent, 0);
        unread -= (size_t)MAX(taken, 0);
        if (!unsent && !unread)
            return OK;
        descriptors_await(&(struct pollfd){socket, (short)((unsent ? POLLOUT : 0) | (unread ? POLLIN : 0)), 0}, 1);
    }
}

/* Returns its socket. */
static int callers_take(struct callers *callers, int at)
{
    int socket = callers->list[at].socket.descriptor;

    memmove(&callers->list[at], &callers->list[at + 1], (size_t)(--callers->count - at) * sizeof *callers->list);
    return socket;
}

static struct caller *callers_add(struct callers *callers, int socket)
{
    if (callers->count == CALLER_LIMIT)
        close(callers_take(callers, 0));
    socket_configure(socket);
    callers->list[callers->count] = (struct caller){.socket.descriptor = socket};
    return &callers->list[callers->count++];
}

static void callers_drop(struct callers *callers)
{
    while (callers->count)
        close(callers_take(callers, callers->count - 1));
}

/* The socket of one that has sent `bytes` with the token, or -1. Those that fail are dropped, and set `cause`. */
static int callers_hear(struct callers *callers, size_t bytes, const uint8_t token[TOKEN_BYTES], int *cause)
{
    for (int at = 0; at < callers->count;) {
        int outcome = caller_read(&callers->list[at], bytes);

        if (outcome == OK && hello_bears(&callers->list[at].received, token))
            return callers_take(callers, at);
        if (outcome == EAGAIN) {
            at++;
        } else {
            *cause = outcome ? outcome : EPROTO;
            close(callers_take(callers, at));
        }
    }
    return -1;
}

static void callers_await(const struct callers *callers, int also)
{
    struct pollfd watched[1 + CALLER_LIMIT] = {{.fd = also, .events = POLLIN}};

    for (int at = 0; at < callers->count; at++)
        watched[1 + at] = (struct pollfd){.fd = callers->list[at].socket.descriptor, .events = POLLIN};
    descriptors_await(watched, 1 + callers->count);
}

int port_open(char name[PORT_NAME_LIMIT])
{
    struct port port = {0};
    char text[BOOT_VALUE_LIMIT];

    TRY(credentials_make(&port.card.credentials));
    TRY(listener_open(true, &port.card, &port.listener));
    for (business_card_write(&port.card, text); strlen(SCHEME) + strlen(text) >= PORT_NAME_LIMIT;
         business_card_write(&port.card, text))
        port.card.addresses.count--;
    stpcpy(stpcpy(name, SCHEME), text);
    list_append(&ports, &((struct port *)memory_copy(&port, sizeof port))->node);
    return OK;
}

/* A name that was read from a file or a terminal may have space around it. */
static int name_parse(const char *name, struct business_card *card)
{
    char text[PORT_NAME_LIMIT];

    if (sscanf(name, " " SCHEME "%255s", text) != 1 || !business_card_parse(text, card))
        return FAIL(ERR_PORT, "\"%.40s\" is no port name. Pass all of what Godwit's MPI_Open_port gave.", name);
    return OK;
}

static int port_find(const char *name, struct port **port)
{
    struct business_card card;

    TRY(name_parse(name, &card));
    LIST_EACH (node, &ports) {
        *port = CONTAINER_OF(node, struct port, node);
        if (!memcmp(&(*port)->card.credentials, &card.credentials, sizeof card.credentials))
            return OK;
    }
    return FAIL(ERR_PORT, "that port is not open in this process. Pass one that its MPI_Open_port gave.");
}

static void port_free(struct port *port)
{
    close(port->listener);
    callers_drop(&port->callers);
    list_remove(&port->node);
    free(port);
}

int port_close(const char *name)
{
    struct port *port;

    TRY(port_find(name, &port));
    port_free(port);
    return OK;
}

void ports_close(void)
{
    LIST_EACH (node, &ports)
        port_free(CONTAINER_OF(node, struct port, node));
}

static int caller_greet(struct port *port)
{
    struct hello greeting = hello_make(port->card.credentials.name, 0, 0);
    int socket = AVOIDING_STDIO(accept4(port->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));

    if (socket >= 0) {
        /* If this fails, so will the read. */
        caller_write(callers_add(&port->callers, socket), &greeting, GREETING_BYTES);
    } else if (errno == EMFILE || errno == ENFILE) {
        if (!port->callers.count)
            return FAIL(ERR_PORT, "cannot accept a connection: %s. Raise ulimit -n.", strerror(errno));
        close(callers_take(&port->callers, 0));
    }
    return OK;
}

int port_accept(const char *name, pid_t child, int *socket)
{
    for (;;) {
        struct port *port;
        char welcome = VERDICT_WELCOME, answer;
        int cause, status = child ? child_status(child) : -1;

        /* Another thread may have closed it. */
        TRY(port_find(name, &port));
        if (status >= 0)
            return FAIL(ERR_SPAWN, "the spawned job ended with status %d before it had opened MPI. %s", status,
                        status ? "See its messages above." : "Spawn a program that calls MPI_Init.");
        *socket = callers_hear(&port->callers, sizeof(struct hello), port->card.credentials.secret, &cause);
        if (*socket < 0) {
            TRY(caller_greet(port));
            callers_await(&port->callers, port->listener);
        } else if (socket_swap(*socket, buffer_of_bytes(&welcome, 1), buffer_of_bytes(&answer, 1)) == OK) {
            return OK;
        } else {
            descriptor_close(socket);
        }
    }
}

/* A wrong address may lead to something that stays silent, as the port does until it accepts; so all are tried at once.
 */
static int attempts_begin(struct callers *attempts, const struct business_card *card)
{
    int cause = 0;

    for (int at = 0; at < card->addresses.count; at++) {
        int socket = socket_dial(&card->addresses.list[at], card->port);

        if (socket < 0)
            cause = errno;
        else
            callers_add(attempts, socket);
    }
    return cause;
}

/* These return an errno value. */
static int greeting_await(const struct business_card *card, int64_t deadline, int *socket)
{
    struct callers attempts = {0};
    int cause = attempts_begin(&attempts, card);

    while ((*socket = callers_hear(&attempts, GREETING_BYTES, card->credentials.name, &cause)) < 0 && attempts.count) {
        if (clock_now() > deadline) {
            cause = ETIMEDOUT;
            break;
        }
        callers_await(&attempts, -1);
    }
    callers_drop(&attempts);
    return *socket < 0 ? cause : OK;
}

static int welcome_await(const struct business_card *card, int64_t deadline, int socket)
{
    struct hello hello = hello_make(card->credentials.secret, 0, 0);
    struct caller caller = {.socket.descriptor = socket};
    int cause;

    TRY(caller_write(&caller, &hello, sizeof hello));
    while ((cause = caller_read(&caller, 1)) == EAGAIN) {
        if (clock_now() > deadline)
            return ETIMEDOUT;
        descriptors_await(&(struct pollfd){.fd = socket, .events = POLLIN}, 1);
    }
    return cause ? cause : caller_write(&caller, &caller.received, 1);
}

int port_connect(const char *name, int64_t patience, int *socket)
{
    int64_t deadline = patience ? clock_now() + patience : INT64_MAX;
    char address[INET6_ADDRSTRLEN];
    struct addresses own;
    struct business_card card;
    int cause = 0;

    TRY(name_parse(name, &card));
    TRY(addresses_find_own(&own));
    addresses_rank(&card.addresses);
    for (int calls = 0; calls < REDIAL_LIMIT && cause != ETIMEDOUT; calls++) {
        if ((cause = greeting_await(&card, deadline, socket)))
            break;
        if (!(cause = welcome_await(&card, deadline, *socket)))
            return OK;
        descriptor_close(socket);
    }
    return FAIL(
        ERR_PORT, "cannot connect to port %d of %s: %s. %s", card.port, address_text(card.addresses.list, address),
        cause == EPROTO ? "something else answered" : strerror(cause),
        cause == ETIMEDOUT ? "Call MPI_Comm_accept there, open the firewall, or raise GODWIT_CONNECT_TIMEOUT."
                           : error_remedy(cause, "Check that the port is still open, and that its name is whole."));
}
