#include "p2p/agreement.h"

#include "base/error.h"
#include "base/settings.h"
#include "boot/boot.h"
#include "transport/frame.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The value is these terms, the job's id and the host, joined by slashes. The first stays first in every version. */
enum { TERM_WIRE, TERM_TRANSPORT, TERM_ALGORITHMS, TERM_NEIGHBOR, TERMS };
enum { TERM_LIMIT = 128 };

static const char key[] = "agreement";
static const char *const term_names[TERMS] = {"Godwit's wire version", "GODWIT_TRANSPORT", "GODWIT_ALGORITHMS",
                                              "GODWIT_NEIGHBOR"};

/* Keeps to what every launcher lets through. A long text ends in a hash of the whole. */
static void term_write(char term[TERM_LIMIT], const char *text)
{
    const size_t shown = TERM_LIMIT - sizeof "...12345678";
    uint32_t hash = 0;
    size_t length = 0;

    for (; *text; text++, length++) {
        hash = hash * 31 + (uint8_t)*text;
        if (length < shown)
            term[length] = (char)(*text > ' ' && *text <= '~' && !strchr("/=;", *text) ? *text : '_');
    }
    term[MIN(length, shown)] = '\0';
    if (length > shown)
        sprintf(term + shown, "...%08x", hash);
}

static void terms_write(char terms[TERMS][TERM_LIMIT])
{
    bool shm = setting_allows(TRANSPORT_SHM), tcp = setting_allows(TRANSPORT_TCP);

    sprintf(terms[TERM_WIRE], "%d%s", WIRE_VERSION, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "-big-endian" : "");
    term_write(terms[TERM_TRANSPORT], shm && tcp ? "auto" : shm ? "shm" : "tcp");
    term_write(terms[TERM_ALGORITHMS], settings.algorithms ? settings.algorithms : "unset");
    term_write(terms[TERM_NEIGHBOR], settings.neighbor == NEIGHBOR_DIRECT ? "direct" : "planned");
}

void agreement_write(char value[BOOT_VALUE_LIMIT])
{
    char terms[TERMS][TERM_LIMIT], host[HOST_NAME_MAX + 1] = "", host_term[TERM_LIMIT], *end = value;

    terms_write(terms);
    gethostname(host, sizeof host - 1);
    term_write(host_term, host);
    /* Only the algorithms can be long. */
    for (int term = 0; term < TERMS; term++)
        end = stpcpy(stpcpy(end, terms[term]), "/");
    stpcpy(end + sprintf(end, "%" PRIx64 "/", job.id), host_term);
}

int agreement_offer(void)
{
    char value[BOOT_VALUE_LIMIT];

    if (job.rank != 0)
        return OK;
    agreement_write(value);
    return boot_put(key, value);
}

/* It moves `rest` past the terms. Between jobs only the kind of network matters, which the cards tell. */
static int terms_compare(char **rest, bool of_other_job)
{
    const char *last_slash = strrchr(*rest, '/'), *host = last_slash ? last_slash + 1 : "its host";
    char terms[TERMS][TERM_LIMIT];

    terms_write(terms);
    for (int term = 0; term < TERMS; term++) {
        const char *other = strsep(rest, "/");

        if (!other || (strcmp(other, terms[term]) != 0 && !(of_other_job && term == TERM_TRANSPORT)))
            return FAIL(ERR_OTHER, "%s is %s here, but %s for %s on %s. Make it the same for all ranks.",
                        term_names[term], terms[term], other ? other : "unknown",
                        of_other_job ? "the other job" : "rank 0", host);
    }
    return OK;
}

int agreement_check(void)
{
    char value[BOOT_VALUE_LIMIT], *rest = value;

    if (job.rank == 0)
        return OK;
    TRY(boot_get(0, key, value));
    TRY(terms_compare(&rest, false));
    job.id = rest ? strtoull(rest, NULL, 16) : 0;
    return OK;
}

int agreement_check_other_job(char *value)
{
    return terms_compare(&value, true);
}
