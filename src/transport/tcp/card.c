/* As text, a card is credentials in hexadecimal, port, host and addresses, joined by commas. */
#include "transport/tcp/card.h"

#include "base/error.h"
#include "boot/boot.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(2 * sizeof(struct credentials) + sizeof "tcp,,65535," + HOST_NAME_MAX +
                       (size_t)ADDRESS_LIMIT * INET6_ADDRSTRLEN <=
                   BOOT_VALUE_LIMIT,
               "a card fits a value");

static const char key[] = "tcp";

void card_write(const struct card *card, char text[BOOT_VALUE_LIMIT])
{
    char address[INET6_ADDRSTRLEN], *end = text;

    for (size_t at = 0; at < sizeof card->credentials; at++)
        end += sprintf(end, "%02x", ((const uint8_t *)&card->credentials)[at]);
    end += sprintf(end, ",%d,", card->port);
    for (const char *letter = card->host; *letter; letter++)
        *end++ = isalnum((unsigned char)*letter) || strchr(".-", *letter) ? *letter : '_';
    *end = '\0';
    for (int at = 0; at < card->addresses.count; at++)
        end += sprintf(end, ",%s", address_text(&card->addresses.list[at], address));
}

int card_publish(const struct card *card)
{
    char text[BOOT_VALUE_LIMIT];

    card_write(card, text);
    return boot_put(key, text);
}

bool card_parse(char *text, struct card *card)
{
    char *digits = strsep(&text, ","), *port = strsep(&text, ","), *host = strsep(&text, ",");

    if (!host || strlen(digits) != 2 * sizeof card->credentials)
        return false;
    *card = (struct card){.port = (int)strtol(port, NULL, 10)};
    for (size_t at = 0; at < sizeof card->credentials; at++)
        ((uint8_t *)&card->credentials)[at] =
            (uint8_t)strtol((char[]){digits[2 * at], digits[2 * at + 1], '\0'}, NULL, 16);
    snprintf(card->host, sizeof card->host, "%s", host);
    while (text && card->addresses.count < ADDRESS_LIMIT)
        if (!address_parse(strsep(&text, ","), &card->addresses.list[card->addresses.count++]))
            return false;
    return true;
}

int card_fetch(int process, struct card *card)
{
    char text[BOOT_VALUE_LIMIT];

    TRY(boot_get(process, key, text));
    if (!card_parse(text, card))
        return FAIL(ERR_OTHER, "the launcher gave a damaged one. Check that it keeps values of %d bytes.",
                    BOOT_VALUE_LIMIT);
    return OK;
}
