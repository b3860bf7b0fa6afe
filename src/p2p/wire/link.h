/* A link is this process's side of its traffic with one other, itself included. It is made on first use. */
#pragma once

#include "base/list.h"
#include "p2p/core/tally.h"
#include "p2p/core/work.h"
#include "p2p/wire/coalesce.h"
#include "p2p/wire/header_cache.h"
#include "transport/transport.h"

/* A pipelined message. It is under way while `moved` is short of `length`. */
struct arrival {
    struct request *receive; /* or else */
    struct message *message;
    size_t length, moved;
};

/* See protocol/grant.h. */
struct push_grant {
    uint32_t received, given;
    int64_t seen_at;     /* the bytes of all messages that needed a grant, up to this peer's latest */
    struct list holding; /* on the list of links whose peer has one */
};

struct link {
    struct route route;
    /* How many more bytes may leave eagerly before the sender polls, and so hears of a THROTTLE. It is zero
     * whenever nothing may leave at once, so that a short send has only this to check. */
    int64_t allowance;
    struct header_cache sent, received;
    uint64_t allowed_at; /* progress.frames_received, when the allowance was last renewed */

    /* What waits for room, in the order in which it gets it. */
    struct list controls; /* control frames */
    struct list backlog;  /* sends whose envelope has yet to leave */
    struct list streams;  /* sends whose RTS was accepted */
    size_t streamed;      /* of those, in this turn */
    struct list busy;     /* on the list of links that have any of those */

    struct list reads;   /* receives that wait to read their messages by RDMA */
    struct list reading; /* on the list of links that have any */

    struct arrival arrival;
    struct push_grant grant;
    struct envelope invited; /* see pipelined_note_cts */
    unsigned invitations;
    struct list unmatched; /* synchronous sends that the fabric has yet to match */

    /* For coalesce.c. */
    struct list burst;
    int64_t sent_at;
    unsigned held;

    int process;
    bool on_other_node;
    bool throttled;
    struct list throttling; /* on the list of links whose peer was told to hold back */
    size_t withheld;        /* unexpected RTS frames from the peer that withhold their data */
    struct list cancelling; /* on the list of links that have any cancels unanswered */
    size_t cancels;
};

/* The process table. A process is its number here: this job's ranks come first, and later jobs are appended. */
extern struct process_table {
    struct link **links;
    int count;
} process_table;

/* Returns the number of the first. */
int processes_add(int count);

struct link *link_open(int process);

INLINE struct link *link_to(int process)
{
    struct link *link = process_table.links[process];

    return LIKELY(link) ? link : link_open(process);
}

/* False if the frame must wait in the outbox. */
INLINE bool link_admits(const struct link *link)
{
    return LIKELY(!link->route.can.coalesce) || coalesce_admits(link);
}

INLINE void link_commit(struct link *link, struct frame frame, size_t header_bytes, size_t body_bytes,
                        enum flush_mode flush)
{
    if (UNLIKELY(link->route.can.coalesce)) {
        coalesce_frame(link, *frame.header, flush, body_bytes);
    } else {
        route_commit(&link->route, frame);
        stats.packets_sent++;
    }
    progress.frames_sent++;
    stats.header_bytes_sent += header_bytes;
    stats.payload_bytes_sent += body_bytes;
}

INLINE void link_count_message(const struct link *link, size_t bytes)
{
    stats.messages_sent++;
    tally_message(link->process, bytes);
}
