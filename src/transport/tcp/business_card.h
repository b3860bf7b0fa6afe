/* A business card says how to reach a process. Each publishes its own through the launcher. */
#pragma once

#include "transport/stream/address.h"
#include "transport/stream/connection.h"
#include "transport/tcp/handshake.h"

#include <limits.h>

struct business_card {
    struct credentials credentials;
    int port;
    char host[HOST_NAME_MAX + 1];
    struct addresses addresses;
};

void business_card_write(const struct business_card *card, char text[BOOT_VALUE_LIMIT]);

/* It cuts the text up. */
bool business_card_parse(char *text, struct business_card *card);

int business_card_publish(const struct business_card *card);
struct business_card business_card_fetch(const struct connection *connection);

/* For naming a lost peer, whose own failure may have taken the launcher's store with it. */
struct business_card business_card_if_any(const struct connection *connection);
