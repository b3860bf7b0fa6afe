/* A connection over a fabric, and what fabric matching shares with it.
 *
 * The lowest bit of a tag says whose message it is: set for Godwit's own packets, clear for a user's message that the
 * fabric matches. */
#pragma once

#include "transport/ofi/fabric.h"
#include "transport/stream/connection.h"

enum { TAG_OF_LIBRARY = 1 };

/* The other end of a connection. */
struct fabric_peer {
    struct connection connection;
    uint64_t address; /* on the main rail; FABRIC_ANYONE until it is needed */
    uint32_t alias;   /* by which it knows this process's packets */
    bool introduced;  /* each has the other's address and alias, so packets may flow */

    /* For greeting.c. */
    bool attentive; /* it has a thread that answers */
    bool owes_question, owes_answer;
    bool written;     /* since the last question */
    int64_t asked_at; /* 0 if it has answered */
    int64_t greeted_at;

    /* For upgrade.c. */
    enum { UPGRADE_NONE, UPGRADE_ASKED, UPGRADE_AGREED, UPGRADE_ABANDONED, UPGRADE_MADE } upgrade;
    uint8_t steps_owed;         /* a bit for each enum upgrade_step */
    uint64_t connected_address; /* on that rail, once agreed */
    uint64_t traffic, refused_traffic;
    int64_t upgrade_began;

    int accesses; /* remote reads and writes under way */

    /* For packets.c. */
    enum rail rail, body_rail;
    struct list waiting; /* on the list of those with something to retry */
    uint16_t next_out, next_in;
    int in_flight;  /* packets whose completion is awaited */
    int64_t unpaid; /* packets sent, less the credit that has come back */
    int64_t owed;   /* packets taken, less the credit that has gone back */
    bool body_announced, sending_body, receiving_body;
    bool farewell_delivered;
    int64_t linger_until;
    struct list early; /* packets that have overtaken others */
};

static inline struct fabric_peer *fabric_peer_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct fabric_peer, connection);
}

struct fabric_peer *fabric_peer_to(int process);

/* Its address in the provider. */
uint64_t fabric_peer_address(struct fabric_peer *peer);

/* True once messages may be sent to it. Until then this asks for the introduction. */
bool fabric_peer_ready(struct fabric_peer *peer);

COLD void fabric_peer_fail(struct connection *connection, const char *cause);

/* Posts now or, if the provider is busy, during a later poll and in order. */
struct posting {
    struct fabric_op op;
    struct list node;
};

void fabric_receive(struct posting *posting);

/* True if it had yet to be posted, and now never will be. */
bool fabric_withdraw(struct posting *posting);
bool fabric_receives_wait(void);

/* Something has been sent, so that the provider may have to repeat it. */
void fabric_note_traffic(void);

/* Only calls the `done` of finished operations. */
bool fabric_poll(void);
