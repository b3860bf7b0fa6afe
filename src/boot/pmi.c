#include "boot/pmi.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char blanks[] = " \t\n";

bool pmi_field(const char *line, const char *key, char *value, size_t capacity)
{
    size_t skip = strlen(key) + 1;

    for (size_t length; *(line += strspn(line, blanks)); line += length) {
        length = strcspn(line, blanks);
        if (length < skip || line[skip - 1] != '=' || memcmp(line, key, skip - 1) != 0)
            continue;
        if (length - skip >= capacity)
            return false;
        memcpy(value, line + skip, length - skip);
        value[length - skip] = '\0';
        return true;
    }
    return false;
}

int pmi_number(const char *line, const char *key, int otherwise)
{
    char text[16], *end;

    if (!pmi_field(line, key, text, sizeof text))
        return otherwise;
    long long number = strtoll(text, &end, 10);
    return end == text || *end || number < INT_MIN || number > INT_MAX ? otherwise : (int)number;
}

/* Steps over `before` and the number after it. The bound lets two such numbers be added. */
static bool take_number(const char **text, const char *before, int *number)
{
    size_t skip = strlen(before);
    char *end;

    if (strncmp(*text, before, skip) != 0)
        return false;
    long value = strtol(*text + skip, &end, 10);
    if (end == *text + skip || value < 0 || value > INT_MAX / 2)
        return false;
    *number = (int)value;
    *text = end;
    return true;
}

bool pmi_mapping_parse(const char *mapping, int ranks, int nodes[])
{
    int placed = 0, first, count, each;

    for (const char *opening = "(vector,("; strcmp(mapping, "))") != 0; opening = "),(") {
        if (!take_number(&mapping, opening, &first) || !take_number(&mapping, ",", &count) ||
            !take_number(&mapping, ",", &each))
            return false;
        for (int64_t slot = 0; slot < (int64_t)count * each && placed < ranks; slot++)
            nodes[placed++] = first + (int)(slot / each);
    }
    for (int rank = placed; placed && rank < ranks; rank++)
        nodes[rank] = nodes[rank - placed];
    return placed > 0;
}
