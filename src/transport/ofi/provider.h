/* What Godwit asks of libfabric: reliable endpoints for tagged messages and RDMA. A module implements it, so that only
 * the jobs which use a fabric load libfabric. A call that can fail returns NULL, or the cause as text. */
#pragma once

#include "transport/exposure.h"

#include <stdio.h>
#include <sys/socket.h>

enum { FABRIC_ADDRESS_LIMIT = 128, FABRIC_NAME_LIMIT = 64 };

#define FABRIC_ANYONE UINT64_MAX

/* An endpoint. The second is open only beside a main one that sends datagrams. */
enum rail { RAIL_MAIN, RAIL_CONNECTED, RAILS };

struct provider_wish {
    const char *name;
    const char *device; /* for a domain that has no IP address; NULL for any */
    bool matching;      /* receives will name their source, and messages carry four bytes beside the tag */
    /* For a domain that has an IP address: the highest rating wins, and a negative one rules it out. */
    int (*rate)(const struct sockaddr *address);
};

struct provider_facts {
    char name[FABRIC_NAME_LIMIT], domain[FABRIC_NAME_LIMIT];
    int tag_bits, data_bits;
    size_t inject_limit, message_limit; /* in bytes */
    size_t remote_limit;                /* of one remote read or write; 0 if there are none */
    bool pins_memory;                   /* as it is registered */
    bool reads_follow_writes;           /* a remote read sees an earlier write that has yet to finish */
    size_t send_limit, receive_limit;   /* of operations under way */
    uint8_t address[FABRIC_ADDRESS_LIMIT];
    size_t address_bytes;
    int descriptor; /* see `rest`; -1 if there is none */
};

enum fabric_verb {
    FABRIC_INJECT, /* a send that is over when it is posted */
    FABRIC_SEND,
    FABRIC_WRITE, /* done once the data is in the peer's memory */
    FABRIC_READ,
    FABRIC_RECEIVE,
    FABRIC_PEEK,
    FABRIC_CLAIM, /* a peek that keeps what it finds for a later FABRIC_COLLECT with the same operation */
    FABRIC_COLLECT,
};

struct fabric_result {
    enum { FABRIC_DONE, FABRIC_CANCELLED, FABRIC_ABSENT, FABRIC_FAILED } outcome;
    size_t bytes; /* of the message, whether or not they fitted */
    uint64_t tag, data;
    const char *cause;
};

/* It stays where it is from posting until `done`. */
struct fabric_op {
    void *scratch[8], *registration, *stand_in; /* the provider's */
    enum fabric_verb verb;
    enum rail rail;
    uint64_t peer, tag, ignored, data;
    struct remote_place place; /* of a write or a read */
    void *region;              /* the registration of an exposure that holds the buffer, if one does */
    bool has_data;
    bool may_overflow; /* the message may be longer than this receive */
    void *buffer;
    size_t bytes;
    void (*done)(struct fabric_op *op, const struct fabric_result *result);
};

/* `post` returns this for a refusal that polling may cure. */
#define FABRIC_BUSY ((const char *)1)

struct provider {
    uint32_t built_version, least_version; /* major << 16 | minor */
    uint32_t (*found_version)(void);

    /* Lists the providers that would serve, each with a domain. */
    void (*list)(FILE *out);
    bool (*exists)(const struct provider_wish *wish);

    const char *(*open)(enum rail rail, const struct provider_wish *wish, struct provider_facts *facts);
    void (*close)(enum rail rail);

    /* It has no registration if that fails. Close it before its rail. */
    struct exposure (*expose)(enum rail rail, void *start, size_t bytes, enum exposed_for use);
    void (*conceal)(void *registration);

    const char *(*insert)(enum rail rail, const void *address, uint64_t *peer);
    const char *(*post)(struct fabric_op *op);
    void (*cancel)(struct fabric_op *receive);

    /* Calls `done` for what has finished, which may post but not poll. False if nothing had.
     * A failure that belongs to no operation, such as an inject's, goes to `failed`. */
    bool (*poll)(void (*failed)(const char *cause));

    /* False if a poll is due. Otherwise the descriptors are quiet from now until one is. */
    bool (*rest)(void);
};
