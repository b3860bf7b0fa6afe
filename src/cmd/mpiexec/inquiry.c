/* An inquiry is a round: mpiexec asks every rank, and each host answers for those of its ranks that stay silent.
 *
 * A deadlock is three rounds in which every rank is stuck in the same wait with the same counts of frames, and all that
 * were sent have been received. Between the first two there is then a moment at which nobody ran and nothing was in
 * flight. The third shows that every rank has looked at its condition since, which may rest on shared memory. Time
 * plays no part in this, so no rank is too slow. */
#include "cmd/mpiexec/inquiry.h"

#include "base/clock.h"
#include "cmd/mpiexec/descendants.h"
#include "cmd/mpiexec/hang_report.h"
#include "cmd/mpiexec/loop.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/server.h"
#include "cmd/mpiexec/summary.h"
#include "cmd/mpiexec/tree.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    RANK_PATIENCE = SECOND / 2,
    HOST_PATIENCE = 2 * SECOND,
    ROUND_INTERVAL = SECOND,
    SUSPICIOUS_INTERVAL = SECOND / 5,
    REPEATS_IN_DEADLOCK = 2,
};

static struct witness {
    int rank, socket;
    bool owes_answer;
} * witnesses; /* by local rank */

static uint32_t round_number;
static int64_t silence_time = NEVER;

/* In mpiexec. */
static struct answer **answers; /* each rank's latest, or NULL */
static int answer_count, repeats;
static bool round_repeats, owes_report;
static int64_t begin_time = NEVER, end_time = NEVER;

void inquiry_open(void)
{
    witnesses = memory_zeroed((size_t)placement.own_count + 1, sizeof *witnesses);
    for (int i = 0; i < placement.own_count; i++)
        witnesses[i] = (struct witness){.rank = placement.own_ranks[i], .socket = -1};
    if (!tree_is_root())
        return;
    answers = memory_zeroed((size_t)placement.ranks, sizeof(struct answer *));
    if (options.aborts_on_deadlock)
        begin_time = clock_now() + SUSPICIOUS_INTERVAL;
}

static void answer_take(int rank, const struct answer *answer)
{
    const struct answer *earlier = answers[rank];

    if (answer->round != round_number || end_time == NEVER || (earlier && earlier->round == round_number))
        return;
    round_repeats &= earlier && earlier->is_stuck && answer->is_stuck && earlier->stamp == answer->stamp &&
                     earlier->frames_sent == answer->frames_sent && earlier->frames_received == answer->frames_received;
    free(answers[rank]);
    answers[rank] = memory_copy(answer, sizeof *answer);
    answer_count++;
}

union packet {
    enum packet_kind kind;
    struct answer answer;
    struct summary summary;
};

static void packet_take(int rank, const union packet *packet, size_t length)
{
    if (!tree_is_root())
        tree_send((struct message){MESSAGE_TOLD, rank, .bytes = (const char *)packet, .length = length});
    else if (packet->kind == PACKET_SUMMARY && length == sizeof packet->summary)
        summary_add(rank, &packet->summary);
    else if (packet->kind == PACKET_ANSWER && length == answer_bytes(&packet->answer))
        answer_take(rank, &packet->answer);
}

static void packets_read(void *subject)
{
    struct witness *witness = subject;

    while (witness->socket >= 0) {
        union packet packet = {0};
        ssize_t length = TEMP_FAILURE_RETRY(recv(witness->socket, &packet, sizeof packet, MSG_DONTWAIT));

        if (length > 0) {
            witness->owes_answer &= packet.kind != PACKET_ANSWER || packet.answer.round != round_number;
            packet_take(witness->rank, &packet, (size_t)length);
        } else if (length && errno == EAGAIN) {
            return;
        } else if (!length || errno != ECONNRESET) {
            /* A rank that ends with a question unread causes one ECONNRESET, ahead of its last packets. */
            descriptor_close(&witness->socket);
        }
    }
}

static void witness_ask(const struct witness *witness)
{
    if (witness->socket >= 0 && witness->owes_answer)
        TEMP_FAILURE_RETRY(send(witness->socket, &round_number, sizeof round_number, MSG_DONTWAIT | MSG_NOSIGNAL));
}

void inquiry_collect(int rank)
{
    packets_read(&witnesses[placement.places[rank].local_rank]);
}

void inquiry_add(int rank, int socket)
{
    struct witness *witness = &witnesses[placement.places[rank].local_rank];

    /* A script may run one MPI program after another. */
    packets_read(witness);
    descriptor_close(&witness->socket);
    witness->socket = socket;
    witness_ask(witness);
}

static void witnesses_ask(uint32_t round)
{
    round_number = round;
    silence_time = clock_now() + RANK_PATIENCE;
    for (int i = 0; i < placement.own_count; i++) {
        witnesses[i].owes_answer = true;
        witness_ask(&witnesses[i]);
    }
}

static int silence_explain(const struct client *client)
{
    if (client->state != CLIENT_OPEN)
        return client->state == CLIENT_NEW ? RANK_NEW : RANK_CLOSED;
    if (client->in_barrier)
        return client->by_session ? RANK_ALONE : RANK_OPENING;

    char state = process_state(client->opener_pid);

    return state == 'T' || state == 't' ? RANK_STOPPED : state == 'S' || state == 'D' ? RANK_ASLEEP : RANK_COMPUTING;
}

static void silences_explain(void)
{
    if (!loop_due(silence_time))
        return;
    silence_time = NEVER;
    for (struct witness *witness = witnesses; witness < witnesses + placement.own_count; witness++) {
        packets_read(witness);
        if (!witness->owes_answer)
            continue;

        union packet packet = {
            .answer = {PACKET_ANSWER, round_number, .state = silence_explain(&clients[witness->rank])}};

        witness->owes_answer = false;
        packet_take(witness->rank, &packet, answer_bytes(&packet.answer));
    }
}

void inquiry_handle(const struct message *message)
{
    union packet packet = {0};

    if (message->kind == MESSAGE_ASK)
        witnesses_ask((uint32_t)message->number);
    else if (tree_is_root() && message->length <= sizeof packet)
        packet_take(message->subject, memcpy(&packet, message->bytes, message->length), message->length);
}

static void round_begin(void)
{
    answer_count = 0;
    round_repeats = true;
    begin_time = NEVER;
    end_time = clock_now() + HOST_PATIENCE;
    witnesses_ask(round_number + 1);
    tree_send((struct message){MESSAGE_ASK, .number = (int)round_number});
}

/* True if it has shown a deadlock. */
static bool round_end(void)
{
    uint64_t in_flight = 0;
    bool all_are_stuck = true;

    for (int rank = 0; rank < placement.ranks; rank++) {
        if (answers[rank] && answers[rank]->round != round_number) {
            free(answers[rank]);
            answers[rank] = NULL;
        }
        all_are_stuck &= answers[rank] && answers[rank]->is_stuck;
        in_flight += answers[rank] ? answers[rank]->frames_sent - answers[rank]->frames_received : 0;
    }
    repeats = all_are_stuck && round_repeats && !in_flight ? repeats + 1 : 0;

    bool is_deadlock = options.aborts_on_deadlock && repeats >= REPEATS_IN_DEADLOCK;

    if (owes_report || is_deadlock)
        hang_report_print(answers);
    owes_report = false;
    end_time = NEVER;
    if (options.aborts_on_deadlock && !is_deadlock)
        loop_due(begin_time = clock_now() + (all_are_stuck && !in_flight ? SUSPICIOUS_INTERVAL : ROUND_INTERVAL));
    return is_deadlock;
}

void inquiry_request_report(void)
{
    owes_report = true;
    if (end_time == NEVER)
        round_begin();
}

bool inquiry_owes_report(void)
{
    return owes_report;
}

bool inquiry_advance(void)
{
    if (loop_due(begin_time))
        round_begin();
    silences_explain();
    return end_time != NEVER && (answer_count == placement.ranks || loop_due(end_time)) && round_end();
}

void inquiry_watch(void)
{
    for (int i = 0; i < placement.own_count; i++)
        loop_watch(witnesses[i].socket, POLLIN, packets_read, &witnesses[i]);
}
