#include "coll/thresholds.h"

#include "base/error.h"
#include "base/settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { THRESHOLD_MOST = 1 << 30 };

#define THRESHOLD_DEFAULT(name, initial, least) initial,
#define THRESHOLD_ROW(name, initial, least) {#name, &thresholds.name, least},
#define THRESHOLD_NAME(name, ...) " " #name

struct thresholds thresholds = {THRESHOLDS(THRESHOLD_DEFAULT)};

static const struct {
    const char *name;
    int64_t *value;
    int least;
} table[] = {THRESHOLDS(THRESHOLD_ROW)};

/* Applies the first `length` characters of `item`. */
static int threshold_set(const char *item, size_t length)
{
    size_t name_length = strcspn(item, ":,");

    for (size_t row = 0; row < COUNT_OF(table) && name_length < length; row++) {
        if (strlen(table[row].name) != name_length || strncmp(item, table[row].name, name_length) != 0)
            continue;

        const char *digits = item + name_length + 1;
        char *end;
        long long value = strtoll(digits, &end, 10);

        if (!isdigit((unsigned char)*digits) || end != item + length || value < table[row].least ||
            value > THRESHOLD_MOST)
            return FAIL(ERR_ARG, "GODWIT_THRESHOLDS: \"%.*s\" needs a whole number from %d to %d.", (int)length, item,
                        table[row].least, THRESHOLD_MOST);
        *table[row].value = value;
        return OK;
    }
    return FAIL(ERR_ARG,
                "GODWIT_THRESHOLDS: \"%.*s\" sets no threshold. Write a comma list of NAME:NUMBER, with NAME among%s.",
                (int)length, item, THRESHOLDS(THRESHOLD_NAME));
}

int thresholds_load(void)
{
    thresholds = (struct thresholds){THRESHOLDS(THRESHOLD_DEFAULT)};
    for (const char *item = settings.thresholds; item && *item;) {
        size_t length = strcspn(item, ",");

        TRY(threshold_set(item, length));
        item += length + (item[length] == ',');
    }
    return OK;
}
