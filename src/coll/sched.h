/* Schedules. A builder appends steps and never communicates; one schedule then serves a blocking, a nonblocking
 * or a persistent call.
 *
 * Steps start in order. Copies, combines and calls finish at once; sends and receives finish by the next
 * sched_wait, or by the end. Messages between two ranks match in the order of their steps. A schedule holds a
 * reference to each datatype and operator that it names. No step fails to be appended, so builders check nothing. */
#pragma once

#include "datatype/op.h"
#include "p2p/core/team.h"

enum step_kind {
    STEP_SEND,
    STEP_RECV,
    STEP_RECV_COMBINE,
    STEP_WAIT,
    STEP_WAIT_RECEIVES,
    STEP_COPY,
    STEP_COMBINE,
    STEP_CALL,
    STEP_PUBLISH,
    STEP_UNPACK,
};

struct step {
    enum step_kind kind;
    int peer;      /* a rank of the team's local group, or of the remote one if `across` */
    uint32_t slot; /* of the receiver, or 0 for a message that is matched */
    int readers;   /* PUBLISH: so many sends of `data` follow */
    bool across;
    bool peer_is_left;   /* RECV_COMBINE: the message is the left operand, and `other` the right */
    struct buffer data;  /* what is sent or written */
    struct buffer other; /* COPY, UNPACK: the source; RECV_COMBINE: the local operand; COMBINE: the left operand */
    size_t least_bytes;  /* RECV: a shorter message is ERR_NOT_SAME */
    const void *right;   /* COMBINE with a kernel; without one, the right operand is `data` itself */
    struct op *op;
    op_kernel *kernel;
    int (*call)(void *argument);
    void *argument;
};

struct sched {
    struct team *team;
    int rank, size;     /* in the local group, or in a sub-team while its steps are appended */
    const int *members; /* that sub-team's ranks in the local group, or NULL */
    struct tier *tier;  /* its place in the team's tree, if it has one */
    bool between_nodes; /* it has one rank from each node, and not the ranks of one */
    bool reduces;       /* so a short message would leave part of a result unset */
    struct step *steps;
    int step_count, step_capacity;
    struct scratch *scratch;
    size_t scratch_bytes;
    struct buffer operand; /* the scratch in which messages wait for an operator that has no kernel */
    uint32_t *slots;
    size_t slot_count;
};

struct subteam {
    const int *members;
    int size, rank;
    struct tier *tier;
};

/* A block's length, and the block too if it fits. Parcels have one size, whatever they hold. */
struct parcel {
    uint64_t bytes;
    uint8_t content[];
};

static inline bool parcel_holds_block(struct buffer parcel)
{
    return ((const struct parcel *)parcel.base)->bytes <= buffer_bytes(parcel) - sizeof(struct parcel);
}

static inline struct buffer parcel_content(struct buffer parcel)
{
    struct parcel *opened = parcel.base;

    return buffer_of_bytes(opened->content, opened->bytes);
}

void sched_init(struct sched *s, struct team *team);
void sched_clear(struct sched *s);

/* Later steps name their peers by rank in the sub-team. Returns the one before. */
struct subteam sched_enter(struct sched *s, struct subteam subteam);

/* Past the last step. An empty schedule has no array, and C allows no arithmetic on NULL. */
static inline const struct step *sched_end(const struct sched *s)
{
    return (void *)address_add(s->steps, s->step_count * (int64_t)sizeof *s->steps);
}

/* Room for `count` elements laid out as `type`, which lasts as long as the schedule. Its lack is fatal: a rank that
 * returned an error instead would leave the others waiting. */
struct buffer sched_scratch(struct sched *s, int64_t count, struct datatype *type);

void sched_send(struct sched *s, struct buffer data, int peer);
void sched_recv(struct sched *s, struct buffer data, int peer);
void sched_recv_at_least(struct sched *s, struct buffer data, int peer, size_t least_bytes);
void sched_send_across(struct sched *s, struct buffer data, int remote_peer);
void sched_recv_across(struct sched *s, struct buffer data, int remote_peer);
void sched_wait(struct sched *s);

/* The next steps send `data` to so many ranks of this node. If it is long enough, and there is room, it is copied once
 * into the node's memory, and their receives copy or combine it from there. See p2p/protocol/published.h. */
void sched_publish(struct sched *s, struct buffer data, int readers);

/* Copies the block out of a parcel that has arrived, or else receives it from `peer`. */
void sched_unpack(struct sched *s, struct buffer block, struct buffer parcel, int peer);

/* Appends the steps of a schedule that has neither scratch nor slots. */
void sched_extend(struct sched *s, const struct sched *from);

/* A receive slot (p2p/match/posted.h), which lasts as long as the schedule. Tell its number to the one rank that will
 * send to it. The schedule must be persistent, and have one message for the slot in each run. */
uint32_t sched_slot(struct sched *s);
void sched_send_slot(struct sched *s, struct buffer data, int peer, uint32_t slot);
void sched_recv_slot(struct sched *s, struct buffer data, int peer, uint32_t slot);

/* As a message to oneself: a source longer than `to` is ERR_TRUNCATE. */
void sched_copy(struct sched *s, struct buffer to, struct buffer from);

/* out = left op right. The three have one count and type; `out` is one of the operands or overlaps neither. */
void sched_combine(struct sched *s, struct op *op, struct buffer out, struct buffer left, struct buffer right);

/* Receives from `peer` and combines that with `own` into `out`, as it arrives where a kernel allows it, which saves
 * a pass over the data. `out` may be `own`, but no other step of the round may touch it. It ends the round. */
void sched_recv_combine(struct sched *s, struct op *op, struct buffer out, struct buffer own, int peer,
                        bool peer_is_left);

/* The same, but it waits only for the round's receives. A sched_wait must follow. */
void sched_combine_from(struct sched *s, struct op *op, struct buffer out, struct buffer own, int peer,
                        bool peer_is_left);

/* Runs Godwit's own code, perhaps on the progress thread. It returns OK or an error class. */
void sched_call(struct sched *s, int (*call)(void *argument), void *argument);
