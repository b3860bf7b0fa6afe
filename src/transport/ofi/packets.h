/* For the files of this folder. A tag of Godwit's own holds, from its second bit up, these fields. */
#pragma once

#include "boot/jobs.h"
#include "transport/ofi/fabric_peer.h"

enum packet_kind {
    PACKET_BODY = 1, /* a lent body, received in place; all the others go to buffers that are always posted */
    PACKET_STREAM = 0,
    PACKET_STREAM_BEFORE_BODY = 2,
    PACKET_QUESTION = 4,
    PACKET_ANSWER = 6,
    PACKET_CREDIT = 8,
    PACKET_UPGRADE = 10,
};

enum { KIND_SHIFT = 1, KINDS = 16, SERIAL_SHIFT = 5, SERIALS = 1 << 11, ALIAS_SHIFT = 16, PACKET_TAG_BITS = 48 };

/* rxm sends up to 16 KiB in one piece. */
static inline size_t packet_limit(enum rail rail)
{
    return MIN(16 << 10, fabric.rails[rail].message_limit);
}

static inline uint64_t packet_tag(enum packet_kind kind, unsigned serial, uint32_t alias)
{
    return (uint64_t)alias << ALIAS_SHIFT | serial % SERIALS << SERIAL_SHIFT | kind << KIND_SHIFT | TAG_OF_LIBRARY;
}

static inline uint64_t address_on(struct fabric_peer *peer, enum rail rail)
{
    return rail == RAIL_MAIN ? fabric_peer_address(peer) : peer->connected_address;
}

/* False if the provider is busy. A tracked packet counts as in flight until the provider has delivered it. */
bool packet_send(struct fabric_peer *peer, enum rail rail, uint64_t tag, const void *bytes, size_t count, bool tracked);

void packets_push(struct connection *connection);
void packets_take(enum rail rail, uint64_t tag, const void *bytes, size_t count);

/* False if nothing left. */
bool packets_retry(void);
bool packets_waiting(void);

/* greeting.c: */

struct greeting {
    struct process_name name;
    uint32_t alias; /* for the receiver's packets */
    bool attentive;
    uint8_t address[FABRIC_ADDRESS_LIMIT];
};

int greetings_write_business_card(char *text, size_t capacity);
int greetings_publish(void);

/* What a process's packets must carry. Only a greeting under a known job's id, or a question to the address that the
 * launcher gave, tells it. The second returns NULL for a stranger's. */
uint32_t alias_of(int process);
struct fabric_peer *peer_with_alias(uint32_t alias);

/* The address on that rail. */
uint64_t address_learn(const struct fabric_peer *peer, enum rail rail, const void *address);

/* Ends the job if the program has given memory that cannot be read. */
void check_sent_buffer(const struct fabric_peer *peer, struct iovec memory);

/* Sends the question or the answer that is owed. False if the provider is busy. */
bool greetings_flush(struct fabric_peer *peer);
void greeting_take(enum packet_kind kind, const void *bytes, size_t count);

/* Asks after peers that have been written to, and gives up one that is silent. */
void greetings_check(int64_t now);

/* For a failure that the provider blames on nobody. */
void greetings_suspect_all(const char *cause);

/* upgrade.c, for a process that has both rails: */

/* Counts traffic, and asks for a connection once there has been enough. The peer must then be pushed. */
void upgrade_note_traffic(struct fabric_peer *peer, size_t bytes);

/* Abandons a connection that is overdue. Whoever waits for one must call this. */
void upgrade_review(struct fabric_peer *peer);

/* Sends the steps that are owed. False if some still are. */
bool upgrade_flush(struct fabric_peer *peer);
void upgrade_take(struct fabric_peer *peer, const void *bytes, size_t count);

/* remote.c: */

/* The provider may be serving peers' reads and writes, which leave no completion here. */
bool remote_has_exposures(void);

/* Before the rails are closed. False if some exposure has yet to end. */
bool exposures_close(void);
