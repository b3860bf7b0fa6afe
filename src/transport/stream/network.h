/* The transport between nodes: TCP, or a fabric. A process uses one of them. */
#pragma once

#include "transport/stream/connection.h"

/* Ranks publish their business cards under these. */
#define TCP_BUSINESS_CARD_KEY "tcp"
#define FABRIC_BUSINESS_CARD_KEY "ofi"
#define DAMAGED_CARD "the launcher gave a damaged address of rank %d. Check that it keeps values of %d bytes."

struct network {
    const char *name;
    size_t connection_bytes; /* of its own struct, which begins with a struct connection */
    /* It copies what it sends. It avoids that only for a body on LOAN_UNTIL_RECEIVED. */
    bool copies;

    /* Before the job's first fence: opens, and publishes how to reach this process. */
    int (*listen)(void);
    /* What it has published, as a process of another job on any host needs it. boot_get gives that back there. */
    int (*write_business_card)(char *text, size_t capacity);
    /* At exit, if leave has been taken of every peer; or at once, if another network is chosen. */
    void (*close)(void);

    /* False if nothing happened. Unless told to sweep, it may look only where traffic is likely. */
    bool (*poll)(bool sweep);
    /* Sends what it can of a connection that has something unsent, and is not stalled. */
    void (*push)(struct connection *connection);
    /* Gives a connection up, by way of connection_lose. */
    void (*fail)(struct connection *connection, const char *cause);

    /* After a sweep in which nothing happened, it is readable whenever a poll has something to do. Any thread may
     * watch it. */
    int (*descriptor)(void);
};

extern const struct network tcp_network, fabric_network;

/* NULL in a job that needs none. */
extern const struct network *network;
