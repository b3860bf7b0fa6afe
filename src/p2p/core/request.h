/* Requests. One struct serves every kind; they come from a pool and keep their number for life, so that a number
 * can stand for a request in a handle and on the wire. */
#pragma once

#include "base/float_mode.h"
#include "datatype/op.h"
#include "p2p/core/envelope.h"
#include "p2p/core/team.h"
#include "p2p/core/wakeup.h"
#include "transport/exposure.h"

/* The source in the status of a receive from no process. */
enum { NOBODY = -2 };

struct status {
    int source, tag;
    size_t bytes; /* received */
    size_t sent;  /* more than `bytes` if the message was truncated */
    int error;
    bool cancelled;
};

#define STATUS_EMPTY ((struct status){.source = ANY, .tag = ANY})

/* Returns the status's error, with an explanation. */
COLD int status_fail(const struct status *status);

/* That of ERR_PROC_ABORTED. */
extern const char *latest_loss;

struct request;

/* Writes what it can of a send that is first in one of its link's lists. True once the send has left that list. */
typedef bool send_step(struct request *send);

struct request_kind {
    int (*start)(struct request *request);    /* for MPI_Start */
    void (*cancel)(struct request *request);  /* of an active request; NULL if it cannot be cancelled */
    void (*release)(struct request *request); /* frees what `owner` holds; may be NULL */
    bool collective;                          /* MPI forbids freeing it while it is active */
};

enum request_state { REQUEST_UNUSED, REQUEST_INACTIVE, REQUEST_ACTIVE, REQUEST_DONE };

/* SEND_LOSS is an empty synchronous send that makes its receive fail. It stands for data that a lost peer kept.
 * SEND_PUBLISHED has no data of its own either: see protocol/published.h. */
enum send_mode { SEND_STANDARD, SEND_SYNCHRONOUS, SEND_LOSS, SEND_PUBLISHED };

/* Where an active send or receive stands. A receive is queued until it is matched, a send until its envelope leaves. */
enum request_stage {
    STAGE_QUEUED,
    STAGE_AWAITING_CTS,
    STAGE_CANCELLING,
    STAGE_MOVING,
    STAGE_READING,
    STAGE_AWAITING_FIN,
    STAGE_PIPELINED,
    STAGE_IN_FABRIC
};

/* Makes a receive combine what arrives with `own`, in place of storing it. */
struct combining {
    op_kernel *kernel;
    const void *own;
    bool message_is_left;
    float_mode mode; /* any thread may take the message */
};

struct request {
    uint32_t id;
    uint8_t state, stage;
    bool persistent, sending;
    const struct request_kind *kind;
    struct team *team;  /* referenced, like the buffer's type */
    struct buffer data; /* no bytes, for kinds that move none themselves */
    /* If set, it is called in place of the request becoming done. The request is then hidden, or watched. */
    void (*finished)(struct request *request);
    void *owner;
    /* A receive that stores its message in one run of bytes. Any other has no room here. */
    char *plain_start;
    size_t plain_room;
    const struct combining *combining;
    struct status status;
    /* A posted receive is in the matching queue. Otherwise `entry.order` serves the list that the request is on. */
    struct match_entry entry;

    /* A send, or a receive whose message comes in pieces. */
    struct link *link;
    send_step *advance;
    uint8_t mode;     /* an enum send_mode */
    uint8_t delivery; /* an enum delivery */
    bool in_exchange; /* a long receive goes with this send */
    uint32_t peer_id;
    uint64_t peer_address, peer_key; /* the other buffer, if a single copy or RDMA may reach it */
    struct exposure exposure;        /* of a send's buffer, for RDMA */
    size_t length, moved;
    int64_t undecided_since;
    size_t least_bytes;       /* for the owner of a receive, if it refuses a shorter message */
    struct tagged_op *tagged; /* of a receive that the fabric matches */
};

extern struct table request_table;
extern struct request *request_pool;

/* Stands for every send that completed in the call that began it. It is always done. */
extern struct request request_sent;

/* Counts them all, so that a wait on many need not look through them until one has finished. */
extern uint64_t requests_finished;

/* The same for those of the program's requests that are watched. A request is watched only while it is active. */
extern uint64_t watched_requests_finished;
void request_watch(struct request *request, bool watched);

/* It is Godwit's own, or the program has freed it. */
bool request_is_hidden(const struct request *request);

void request_open(void);
void request_pool_grow(void);

INLINE struct request *request_of_node(struct list *node)
{
    return CONTAINER_OF(node, struct request, entry.order);
}

/* An active request that is not persistent. Its status is set when it finishes. */
INLINE struct request *request_new(const struct request_kind *kind, struct team *team, struct buffer data)
{
    if (UNLIKELY(!request_pool))
        request_pool_grow();

    struct request *request = request_pool;

    request_pool = request->owner;
    request->state = REQUEST_ACTIVE;
    request->stage = STAGE_QUEUED;
    request->persistent = request->sending = false;
    request->kind = kind;
    request->team = team;
    request->data = data;
    request->finished = NULL;
    request->combining = NULL;
    team_retain(team);
    datatype_retain(data.type);
    return request;
}

/* Makes a new request persistent and inactive. */
static inline struct request *request_persist(struct request *request)
{
    request->persistent = true;
    request->state = REQUEST_INACTIVE;
    return request;
}

INLINE void request_free(struct request *request)
{
    struct team *team = request->team;

    if (UNLIKELY(request->kind->release))
        request->kind->release(request);
    datatype_release(request->data.type);
    request->state = REQUEST_UNUSED;
    request->owner = request_pool;
    request_pool = request;
    team_release(team);
}

/* Frees a request now, or when it finishes. */
void request_abandon(struct request *request);
bool request_is_abandoned(const struct request *request);

INLINE void request_finish(struct request *request)
{
    if (request->finished)
        request->finished(request);
    else
        request->state = REQUEST_DONE;
    requests_finished++;
    wakeup_announce();
}

/* A request to or from no process: one that is done, or a persistent one that is done as soon as started. */
struct request *request_for_nobody(struct team *team, bool persistent);

void request_finish_empty(struct request *request);
void request_finish_cancelled(struct request *request);
void request_finish_lost(struct request *request);
