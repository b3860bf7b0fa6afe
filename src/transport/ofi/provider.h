/* What Godwit asks of libfabric: one reliable endpoint for tagged messages. A module implements it, so that only the
 * jobs which use a fabric load libfabric. A call that can fail returns NULL, or the cause as text. */
#pragma once

#include "base/compiler.h"

#include <stdio.h>
#include <sys/socket.h>

enum { FABRIC_ADDRESS_LIMIT = 128, FABRIC_NAME_LIMIT = 64 };

#define FABRIC_ANYONE UINT64_MAX

struct provider_wish {
    const char *name;
    bool matching; /* receives will name their source, and messages carry four bytes beside the tag */
    /* For a domain that has an IP address: the highest rating wins, and a negative one rules it out. */
    int (*rate)(const struct sockaddr *address);
};

struct provider_facts {
    char name[FABRIC_NAME_LIMIT], domain[FABRIC_NAME_LIMIT];
    int tag_bits, data_bits;
    size_t inject_limit, message_limit; /* in bytes */
    size_t send_limit, receive_limit;   /* of operations under way */
    uint8_t address[FABRIC_ADDRESS_LIMIT];
    size_t address_bytes;
    int descriptor; /* see `rest`; -1 if there is none */
};

enum fabric_verb {
    FABRIC_INJECT, /* a send that is over when it is posted */
    FABRIC_SEND,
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
    uint64_t peer, tag, ignored, data;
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

    const char *(*open)(const struct provider_wish *wish, struct provider_facts *facts);
    void (*close)(void);

    const char *(*insert)(const void *address, uint64_t *peer);
    const char *(*post)(struct fabric_op *op);
    void (*cancel)(struct fabric_op *receive);

    /* Calls `done` for what has finished, which may post but not poll. False if nothing had.
     * A failure that belongs to no operation, such as an inject's, goes to `failed`. */
    bool (*poll)(void (*failed)(const char *cause));

    /* False if a poll is due. Otherwise the descriptor is quiet from now until one is. */
    bool (*rest)(void);
};
