#include "cmd/mpiexec/callback.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cmd/mpiexec/loop.h"
#include "transport/stream/spelling.h"
#include "transport/tcp/business_card.h"
#include "transport/tcp/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

#define PROOF_VARIABLE "PMI_GODWIT_CALLBACK"

enum { SPARE_CALLS = 16, PROOF_BYTES = 64, PATIENCE = 60 /* seconds; the settings come with the plan */ };

struct answer {
    uint8_t secret[TOKEN_BYTES];
    uint32_t number;
    /* PBS passes on no variable, but gives all of a job's tasks a secret of its own. */
    char proof[PROOF_BYTES], pbs_cookie[PROOF_BYTES];
};

static struct business_card card;
static struct answer wanted;
static int listener = -1, agent_count, awaited_count, call_count, next_call, own_socket = -1;
static bool *is_awaited; /* by number */
static void (*deliver)(int, int);

/* When these run out, an old call is hung up. */
static struct call {
    int socket;
    size_t length;
    struct answer answer;
} * calls;

static void proof_copy(char proof[PROOF_BYTES], const char *name)
{
    snprintf(proof, PROOF_BYTES, "%s", getenv(name) ? getenv(name) : "");
}

int callback_open(int count, bool passes_variables, void (*take)(int number, int socket))
{
    struct credentials proof;

    TRY(credentials_make(&card.credentials));
    TRY(credentials_make(&proof));
    gethostname(card.host, sizeof card.host - 1);
    TRY(listener_open(true, &card, &listener));
    memcpy(wanted.secret, card.credentials.secret, TOKEN_BYTES);
    if (passes_variables)
        spell_bytes(wanted.proof, proof.secret, TOKEN_BYTES);
    else
        proof_copy(wanted.pbs_cookie, "PBS_JOBCOOKIE");
    agent_count = count;
    deliver = take;
    is_awaited = memory_zeroed((size_t)count, sizeof *is_awaited);
    /* An agent calls every address at once, and may choose any that answers. */
    call_count = count * card.addresses.count + SPARE_CALLS;
    calls = memory_zeroed((size_t)call_count, sizeof *calls);
    for (int i = 0; i < call_count; i++)
        calls[i].socket = -1;
    return OK;
}

char *callback_expect(int number)
{
    char text[BOOT_VALUE_LIMIT];

    is_awaited[number] = true;
    awaited_count++;
    business_card_write(&card, text);
    return text_format("%d,%s", number, text);
}

char *callback_variable(void)
{
    return text_format(PROOF_VARIABLE "=%s", wanted.proof);
}

static bool answer_is_right(const struct answer *answer)
{
    return bytes_match(answer->secret, wanted.secret, TOKEN_BYTES) &&
           (*wanted.proof ? bytes_match(answer->proof, wanted.proof, PROOF_BYTES)
                          : bytes_match(answer->pbs_cookie, wanted.pbs_cookie, PROOF_BYTES)) &&
           ntohl(answer->number) < (uint32_t)agent_count && is_awaited[ntohl(answer->number)];
}

static void call_read(void *subject)
{
    struct call *call = subject;
    ssize_t count = read(call->socket, (char *)&call->answer + call->length, sizeof wanted - call->length);

    if ((count < 0 && (errno == EAGAIN || errno == EINTR)) ||
        (count > 0 && (call->length += (size_t)count) < sizeof wanted))
        return;
    if (count <= 0 || !answer_is_right(&call->answer)) {
        descriptor_close(&call->socket);
        return;
    }
    is_awaited[ntohl(call->answer.number)] = false;
    awaited_count--;
    setsockopt(call->socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    deliver((int)ntohl(call->answer.number), call->socket);
    call->socket = -1;
}

static void call_accept(void *unused)
{
    int socket = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    (void)unused;
    if (socket < 0)
        return;
    for (int tried = 0; tried < call_count && calls[next_call].socket >= 0; tried++)
        next_call = (next_call + 1) % call_count;
    descriptor_close(&calls[next_call].socket);
    calls[next_call] = (struct call){.socket = socket};
    next_call = (next_call + 1) % call_count;
    TEMP_FAILURE_RETRY(send(socket, card.credentials.name, TOKEN_BYTES, MSG_NOSIGNAL));
}

void callback_watch(void)
{
    for (int i = 0; listener >= 0 && i < call_count; i++)
        if (awaited_count)
            loop_watch(calls[i].socket, POLLIN, call_read, &calls[i]);
        else
            descriptor_close(&calls[i].socket);
    if (!awaited_count)
        descriptor_close(&listener);
    loop_watch(listener, POLLIN, call_accept, NULL);
}

static int dial_cause = ETIMEDOUT;

static void attempt_read(void *subject)
{
    int *socket = subject;
    uint8_t name[TOKEN_BYTES];
    ssize_t count = TEMP_FAILURE_RETRY(read(*socket, name, sizeof name));

    if (count == sizeof name && own_socket < 0 && !memcmp(name, card.credentials.name, sizeof name)) {
        own_socket = *socket;
        *socket = -1;
    }
    dial_cause = count < 0 ? errno : EPROTO;
    descriptor_close(socket);
}

/* All addresses are tried at once, and the first that shows the right name wins. */
static void parent_find(void)
{
    int64_t deadline = clock_now() + (int64_t)PATIENCE * SECOND;
    int attempts[ADDRESS_LIMIT], count = card.addresses.count;

    for (int i = 0; i < count; i++)
        if ((attempts[i] = socket_dial(&card.addresses.list[i], card.port)) < 0)
            dial_cause = errno;
    while (own_socket < 0 && !loop_due(deadline)) {
        bool any_is_open = false;

        for (int i = 0; i < count; i++) {
            any_is_open |= attempts[i] >= 0;
            loop_watch(attempts[i], POLLIN, attempt_read, &attempts[i]);
        }
        if (!any_is_open)
            break;
        loop_wait();
    }
    for (int i = 0; i < count; i++)
        descriptor_close(&attempts[i]);
}

int callback_dial(char *ticket, int *socket)
{
    struct answer answer = {.number = htonl((uint32_t)strtol(strsep(&ticket, ","), NULL, 10))};
    struct addresses own;

    if (!ticket || !business_card_parse(ticket, &card))
        return FAIL(ERR_ARG, "--agent is for mpiexec's own use.");
    TRY(addresses_find_own(&own));
    addresses_rank(&card.addresses);
    parent_find();
    if (own_socket < 0)
        return FAIL(ERR_OTHER,
                    "this agent cannot connect to port %d of %s: %s. Open the firewall, or set GODWIT_INTERFACES or "
                    "GODWIT_PORTS.",
                    card.port, card.host, strerror(dial_cause));
    memcpy(answer.secret, card.credentials.secret, TOKEN_BYTES);
    proof_copy(answer.proof, PROOF_VARIABLE);
    proof_copy(answer.pbs_cookie, "PBS_JOBCOOKIE");
    setsockopt(own_socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    TEMP_FAILURE_RETRY(send(own_socket, &answer, sizeof answer, MSG_NOSIGNAL));
    *socket = own_socket;
    return OK;
}
