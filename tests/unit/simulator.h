/* Runs the schedules of all the ranks of a collective in one process, as harshly as their contract allows: nothing is
 * buffered, and a message moves only once both its ends are waiting. It finds deadlocks, messages whose ends disagree
 * in length, and steps that touch memory which an unfinished message is using. */
#pragma once

#include "coll/sched.h"

#include <stdlib.h>
#include <string.h>

struct simulated {
    struct team team; /* its maps hold indices into the array of simulated ranks, with stride 1 */
    struct sched sched;
    int node;
    bool interleaves; /* its messages have overlapping bounds, so those are not compared */
    int round_start, next_step;
    bool *finished;
    uint64_t heard_of, hearing_of; /* bit p % 64: process p is known to have started; the same after this round */
};

static inline bool step_is_message(const struct step *step)
{
    return step->kind == STEP_SEND || step->kind == STEP_RECV || step->kind == STEP_RECV_COMBINE ||
           (step->kind == STEP_UNPACK && !parcel_holds_block(step->other));
}

static inline int step_process(const struct simulated *rank, const struct step *step)
{
    const struct rank_map *map = step->across ? &rank->team.remote : &rank->team.local;

    return step->peer >= 0 && step->peer < map->size ? map->first + step->peer : -1;
}

/* Compares the bounds only, which is exact for types whose elements do not interleave. */
static inline bool buffers_overlap(struct buffer a, struct buffer b)
{
    intptr_t low[2], high[2];

    if (!a.type || !b.type || !buffer_bytes(a) || !buffer_bytes(b))
        return false;
    for (int i = 0; i < 2; i++) {
        struct buffer data = i ? a : b;
        int64_t last = (data.count - 1) * data.type->extent;

        low[i] = (intptr_t)buffer_start(data) + MIN(last, 0);
        high[i] = (intptr_t)buffer_start(data) + MAX(last, 0) + data.type->true_extent;
    }
    return low[0] < high[1] && low[1] < high[0];
}

static inline struct buffer step_right(const struct step *step)
{
    return step->kind == STEP_COMBINE && step->kernel
               ? (struct buffer){(void *)step->right, step->data.count, step->data.type}
               : (struct buffer){0};
}

static inline bool step_spoils(const struct step *writer, const struct step *other)
{
    return writer->kind != STEP_SEND && writer->kind != STEP_PUBLISH &&
           (buffers_overlap(writer->data, other->data) || buffers_overlap(writer->data, other->other) ||
            buffers_overlap(writer->data, step_right(other)));
}

static inline bool step_spoils_itself(const struct step *step)
{
    bool left_is_out = step->kernel && step->other.base == step->data.base;

    return (!left_is_out && buffers_overlap(step->data, step->other)) ||
           (step->right != step->data.base && buffers_overlap(step->data, step_right(step)));
}

static inline bool round_leaves_sends(const struct simulated *rank)
{
    return rank->next_step && rank->sched.steps[rank->next_step - 1].kind == STEP_WAIT_RECEIVES;
}

static inline bool publication_is_sound(const struct simulated *rank, const struct step *step)
{
    for (const struct step *send = step + 1; send <= step + step->readers; send++)
        if (send == sched_end(&rank->sched) || send->kind != STEP_SEND || send->across ||
            memcmp(&send->data, &step->data, sizeof send->data) != 0 ||
            rank[send->peer - rank->team.rank].node != rank->node)
            return false;
    return true;
}

/* Starts the steps of the next round. Returns what is wrong, or NULL. */
static inline const char *round_start(struct simulated *rank)
{
    const struct step *steps = rank->sched.steps;

    rank->heard_of = rank->hearing_of;
    if (!round_leaves_sends(rank))
        rank->round_start = rank->next_step;
    while (rank->next_step < rank->sched.step_count) {
        const struct step *step = &steps[rank->next_step];

        rank->finished[rank->next_step++] = !step_is_message(step);
        if (step->kind == STEP_WAIT_RECEIVES && rank->next_step == rank->sched.step_count)
            return "nothing waits for the last sends";
        if (step->kind == STEP_WAIT || step->kind == STEP_WAIT_RECEIVES)
            break;
        if (step->kind == STEP_PUBLISH && !publication_is_sound(rank, step))
            return "a publication is not for sends of its data on its node";
        for (const struct step *open = steps + rank->round_start; open < step; open++)
            if (!rank->interleaves && !rank->finished[open - steps] &&
                (step_spoils(open, step) || step_spoils(step, open)))
                return "a step overlaps an unfinished message";
        if (step_spoils_itself(step))
            return "a step's operands overlap";
        if (step_is_message(step) && step_process(rank, step) < 0)
            return "a peer is out of range";
        if (step->kind == STEP_COPY && buffer_bytes(step->data) != buffer_bytes(step->other))
            return "a copy's ends differ in length";
        if (step->kind == STEP_UNPACK && parcel_holds_block(step->other))
            buffer_copy(step->data, parcel_content(step->other), buffer_bytes(parcel_content(step->other)));
        else if (step->kind == STEP_COPY)
            buffer_copy(step->data, step->other, buffer_bytes(step->other));
        else if (step->kind == STEP_COMBINE && step->kernel)
            step->kernel(step->other.base, step->right, step->data.base, (size_t)step->data.count);
        else if (step->kind == STEP_COMBINE)
            op_apply(step->op, step->other.base, step->data);
    }
    return NULL;
}

static inline void message_deliver(const struct step *recv, const struct step *send)
{
    const void *own = recv->other.base, *arrived = send->data.base;

    if (recv->kind == STEP_RECV_COMBINE)
        recv->kernel(recv->peer_is_left ? arrived : own, recv->peer_is_left ? own : arrived, recv->data.base,
                     (size_t)recv->data.count);
    else if (buffer_bytes(send->data))
        buffer_copy(recv->data, send->data, buffer_bytes(send->data));
}

/* Finishes each receive of the round whose send has started. */
static inline const char *round_match(struct simulated *ranks, int process, bool *moved)
{
    struct simulated *rank = &ranks[process];

    for (int i = rank->round_start; i < rank->next_step; i++) {
        const struct step *recv = &rank->sched.steps[i];
        if (rank->finished[i] || recv->kind == STEP_SEND)
            continue;
        struct simulated *sender = &ranks[step_process(rank, recv)];
        for (int j = sender->round_start; j < sender->next_step && !rank->finished[i]; j++) {
            const struct step *send = &sender->sched.steps[j];
            if (sender->finished[j] || send->kind != STEP_SEND || step_process(sender, send) != process)
                continue;
            if (buffer_bytes(send->data) != buffer_bytes(recv->data))
                return "a message's ends differ in length";
            message_deliver(recv, send);
            rank->hearing_of |= sender->heard_of;
            *moved = rank->finished[i] = sender->finished[j] = true;
        }
    }
    return NULL;
}

static inline bool round_is_over(const struct simulated *rank)
{
    for (int i = rank->round_start; i < rank->next_step; i++)
        if (!rank->finished[i] && !(round_leaves_sends(rank) && rank->sched.steps[i].kind == STEP_SEND))
            return false;
    return true;
}

struct traffic {
    int64_t messages, bytes;
    int64_t most_bytes; /* from one rank */
};

static inline struct traffic traffic_between_nodes(const struct simulated *ranks, int count)
{
    struct traffic traffic = {0};

    for (const struct simulated *rank = ranks; rank < ranks + count; rank++) {
        int64_t before = traffic.bytes;

        for (const struct step *step = rank->sched.steps; step != sched_end(&rank->sched); step++) {
            if (step->kind == STEP_SEND && ranks[step_process(rank, step)].node != rank->node) {
                traffic.messages++;
                traffic.bytes += (int64_t)buffer_bytes(step->data);
            }
        }
        traffic.most_bytes = MAX(traffic.most_bytes, traffic.bytes - before);
    }
    return traffic;
}

/* Returns what went wrong, or NULL. */
static inline const char *simulate(struct simulated *ranks, int count)
{
    const char *fault = NULL;

    for (int i = 0; i < count; i++) {
        ranks[i].round_start = ranks[i].next_step = 0;
        ranks[i].finished = calloc((size_t)ranks[i].sched.step_count + 1, sizeof(bool));
        ranks[i].hearing_of = UINT64_C(1) << i % 64;
    }
    for (bool moved = true; moved && !fault;) {
        moved = false;
        for (int i = 0; i < count && !fault; i++) {
            if (round_is_over(&ranks[i]) && ranks[i].next_step < ranks[i].sched.step_count) {
                fault = round_start(&ranks[i]);
                moved = true;
            }
            fault = fault ? fault : round_match(ranks, i, &moved);
        }
    }
    for (int i = 0; i < count; i++) {
        if (!fault && !round_is_over(&ranks[i]))
            fault = "deadlock";
        free(ranks[i].finished);
    }
    return fault;
}
