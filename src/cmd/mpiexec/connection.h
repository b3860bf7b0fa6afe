/* Messages between an agent and its parent, over the agent's standard input and output, or the socket of callback.h.
 * Nothing here blocks. */
#pragma once

#include "base/text.h"

/* Raise AGENT_PROTOCOL with any change to these, or to the plan. */
#define AGENT_PROTOCOL "5"
enum message_kind {
    MESSAGE_BEAT,

    /* To every host. */
    MESSAGE_BLAME, /* the rank `subject` is failing, and blames the rank `number` */
    MESSAGE_PUT,   /* the bytes are a key, its terminator and a value */

    /* For a tunnel, which is the `subject`. */
    MESSAGE_DATA,    /* no bytes mean the end */
    MESSAGE_TAKEN,   /* `number` bytes have been passed on */
    MESSAGE_REFUSED, /* the reader has left */

    /* To the parent only. */
    MESSAGE_DONE, /* no process is left on this host or below it */

    /* Up to mpiexec. */
    MESSAGE_OPENED,    /* the rank `subject` has opened MPI for the first time, by a session if `number`; */
    MESSAGE_FENCING,   /* has entered a fence, */
    MESSAGE_ENDED,     /* or has ended */
    MESSAGE_CLEARED,   /* the rank that `subject` blames is well */
    MESSAGE_TOLD,      /* the rank `subject` has sent these bytes, a packet of boot/inquiry.h */
    MESSAGE_SIGNALLED, /* the agent of the node `subject` got the signal `number` */
    MESSAGE_STATUS,    /* the job goes on, but will exit with `number` */
    MESSAGE_FAILED,    /* the job must end with status `number`; the bytes say why, unless there are none */

    /* To a child only. */
    MESSAGE_PLAN, /* for the node `subject` */

    /* Down to every agent. */
    MESSAGE_FENCED,
    MESSAGE_TURN,    /* the rank `subject` may report its failure */
    MESSAGE_ASK,     /* begin the inquiry `number` */
    MESSAGE_SIGNAL,  /* pass the signal `number` on */
    MESSAGE_WIND_UP, /* end the job with the signal `number`, and give it the grace period */
    MESSAGE_END,     /* the same without it */
};

struct message {
    enum message_kind kind;
    int subject, number;
    const char *bytes; /* followed by a terminator when received */
    size_t length;
};

struct connection {
    int in, out; /* -1 once closed */
    bool is_greeted, has_closed;
    bool may_write; /* a parent waits for the greeting, since a login script might swallow its input */
    struct text incoming, outgoing;
    size_t taken;     /* of `incoming` */
    int silent_beats; /* its user counts them up, and any message from the other end clears them */
    char fault[256];  /* why nothing more will come, or "" */
};

/* Takes over both descriptors. */
void connection_open(struct connection *connection, int in, int out, bool is_agent);
void connection_close(struct connection *connection);

void connection_send(struct connection *connection, struct message message);

/* Writes what it can now. */
void connection_flush(struct connection *connection);

/* False if no message is waiting; only then does `fault` count. The bytes last until the loop next waits. */
bool connection_receive(struct connection *connection, struct message *message);

/* Tells the loop what it waits for. */
void connection_watch(struct connection *connection);

/* Waits up to that long for the other end to hang up first, and drops what it sends. A socket that is closed with
 * unread bytes loses the unsent ones, and the launcher may have one on the way, as srun has. */
void connection_linger(struct connection *connection, int64_t seconds);
