/* As text, a business card is credentials in hexadecimal, port, host and addresses, joined by commas. */
#include "transport/tcp/business_card.h"

#include "base/error.h"
#include "boot/boot.h"
#include "transport/stream/network.h"
#include "transport/stream/spelling.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(2 * sizeof(struct credentials) + sizeof "tcp,,65535," + HOST_NAME_MAX +
                       (size_t)ADDRESS_LIMIT * INET6_ADDRSTRLEN <=
                   BOOT_VALUE_LIMIT,
               "a business card fits a value");

static const char key[] = TCP_BUSINESS_CARD_KEY;

void business_card_write(const struct business_card *card, char text[BOOT_VALUE_LIMIT])
{
    char address[INET6_ADDRSTRLEN], *end = spell_bytes(text, &card->credentials, sizeof card->credentials);

    end = spell_name(end + sprintf(end, ",%d,", card->port), card->host);
    for (int at = 0; at < card->addresses.count; at++)
        end += sprintf(end, ",%s", address_text(&card->addresses.list[at], address));
}

int business_card_publish(const struct business_card *card)
{
    char text[BOOT_VALUE_LIMIT];

    business_card_write(card, text);
    return boot_put(key, text);
}

bool business_card_parse(char *text, struct business_card *card)
{
    char *digits = strsep(&text, ","), *port = strsep(&text, ","), *host = strsep(&text, ",");

    if (!host || strlen(digits) != 2 * sizeof card->credentials)
        return false;
    *card = (struct business_card){.port = (int)strtol(port, NULL, 10)};
    unspell_bytes(&card->credentials, digits, sizeof card->credentials);
    snprintf(card->host, sizeof card->host, "%s", host);
    while (text && card->addresses.count < ADDRESS_LIMIT)
        if (!address_parse(strsep(&text, ","), &card->addresses.list[card->addresses.count++]))
            return false;
    return true;
}

struct business_card business_card_fetch(const struct connection *connection)
{
    char text[BOOT_VALUE_LIMIT];
    struct business_card card;

    connection_fetch_business_card(connection, key, text);
    if (!business_card_parse(text, &card))
        error_fatal(DAMAGED_CARD, connection->process, BOOT_VALUE_LIMIT);
    return card;
}

struct business_card business_card_if_any(const struct connection *connection)
{
    char text[BOOT_VALUE_LIMIT];
    struct business_card card;

    if (boot_get(connection->process, key, text) == OK && business_card_parse(text, &card))
        return card;
    return (struct business_card){.host = "an unknown host"};
}
