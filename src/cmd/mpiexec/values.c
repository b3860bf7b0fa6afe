#include "cmd/mpiexec/values.h"

#include "base/error.h"

#include <ctype.h>
#include <strings.h>

struct words values_kept;

int count_parse(const char *text, const char *things, const char *source, int *count)
{
    char *end;
    long number = strtol(text, &end, 10);

    if (*end || number < 1 || number > RANK_LIMIT)
        return FAIL(ERR_ARG, "\"%s\" is no number of %s. Give %s a number from 1 to %d.", text, things, source,
                    RANK_LIMIT);
    *count = (int)number;
    return OK;
}

int truth_parse(const char *text, const char *source, bool *truth)
{
    static const char *const truths[] = {"false no off disabled", "true yes on enabled", NULL};
    char *end;
    long number = strtol(text, &end, 10);
    int found = *text && !*end ? number != 0 : keyword_find(text, truths);

    *truth = found > 0;
    return found >= 0 ? OK : FAIL(ERR_ARG, "%s is \"%s\". Give it 1 or 0.", source, text);
}

int keyword_find(const char *word, const char *const list[])
{
    size_t length = word ? strlen(word) : 0;
    int found = -1;
    bool is_ambiguous = false;

    for (int i = 0; length && list[i]; i++)
        for (const char *spelling = list[i], *end; *spelling; spelling = end + !!*end) {
            end = strchrnul(spelling, ' ');
            if (length > (size_t)(end - spelling) || strncasecmp(word, spelling, length) != 0)
                continue;
            if (spelling + length == end)
                return i;
            is_ambiguous |= found >= 0 && found != i;
            found = i;
        }
    return is_ambiguous ? -1 : found;
}

static bool number_take(const char **text, int *number)
{
    char *end;

    if (!isdigit((unsigned char)**text))
        return false;
    long found = strtol(*text, &end, 10);
    *number = (int)MIN(found, RANK_LIMIT);
    *text = end;
    return found < RANK_LIMIT;
}

bool ranges_next(const char **ranges, int *first, int *last)
{
    const char *at = *ranges;

    if (!number_take(&at, first))
        return false;
    *last = *first;
    if (*at == '-') {
        at++;
        if (!number_take(&at, last) || *last < *first)
            return false;
    }
    *ranges = at + (*at == ',');
    return true;
}

bool ranges_are_good(const char *ranges)
{
    int count = 0;

    for (int first, last; count <= RANK_LIMIT && ranges_next(&ranges, &first, &last);)
        count += last - first + 1;
    return count && count <= RANK_LIMIT && !*ranges;
}

int ranges_count(const char *ranges)
{
    int count = 0;

    for (int first, last; ranges_next(&ranges, &first, &last);)
        count += last - first + 1;
    return count;
}

int ranges_highest(const char *ranges)
{
    int highest = 0;

    for (int first, last; ranges_next(&ranges, &first, &last);)
        highest = MAX(highest, last);
    return highest;
}

bool ranges_hold(const char *ranges, int number)
{
    for (int first, last; ranges_next(&ranges, &first, &last);)
        if (first <= number && number <= last)
            return true;
    return false;
}

int ranges_at(const char *ranges, int position)
{
    int first = 0, last, count = ranges_count(ranges);

    position %= MAX(count, 1);
    while (ranges_next(&ranges, &first, &last) && position > last - first)
        position -= last - first + 1;
    return first + position;
}
