#include "transport/stream/spelling.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *spell_bytes(char *to, const void *bytes, size_t count)
{
    for (size_t at = 0; at < count; at++)
        to += sprintf(to, "%02x", ((const uint8_t *)bytes)[at]);
    return to;
}

char *spell_name(char *to, const char *name)
{
    for (; *name; name++)
        *to++ = isalnum((unsigned char)*name) || strchr("._-", *name) ? *name : '+';
    *to = '\0';
    return to;
}

void unspell_bytes(void *bytes, const char *text, size_t count)
{
    for (size_t at = 0; at < count; at++)
        ((uint8_t *)bytes)[at] = (uint8_t)strtol((char[]){text[2 * at], text[2 * at + 1], '\0'}, NULL, 16);
}
