/* A card says how to reach a process. Each publishes its own through the launcher, and reads those that it needs. */
#pragma once

#include "transport/stream/address.h"
#include "transport/stream/connection.h"
#include "transport/tcp/handshake.h"

#include <limits.h>

struct card {
    struct credentials credentials;
    int port;
    char host[HOST_NAME_MAX + 1];
    struct addresses addresses;
};

void card_write(const struct card *card, char text[BOOT_VALUE_LIMIT]);

/* It cuts the text up. */
bool card_parse(char *text, struct card *card);

int card_publish(const struct card *card);
struct card card_fetch(const struct connection *connection);
