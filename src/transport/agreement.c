#include "transport/agreement.h"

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
enum {
    TERM_WIRE,
    TERM_ALGORITHMS,
    TERM_THRESHOLDS,
    TERM_NEIGHBOR,
    TERM_MATCHING,
    TERM_TRANSPORT, /* this one and the rest choose the network */
    TERM_RDMA,
    TERM_RC_LIMIT,
    TERM_PROVIDER,
    TERMS
};
enum { TERM_LIMIT = 100 };

static const char key[] = "agreement";
static const char *const term_names[TERMS] = {"Godwit's wire version", "GODWIT_ALGORITHMS", "GODWIT_THRESHOLDS",
                                              "GODWIT_NEIGHBOR",       "GODWIT_MATCHING",   "GODWIT_TRANSPORT",
                                              "GODWIT_RDMA",           "GODWIT_RC_LIMIT",   "GODWIT_OFI_PROVIDER"};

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
    static const char *const ways[] = {"", "shm", "tcp", "shm,tcp", "ofi", "shm,ofi", "tcp,ofi", "shm,tcp,ofi"};
    static const char *const rdma[] = {"auto", "rc", "ud"};

    sprintf(terms[TERM_WIRE], "%d%s", WIRE_VERSION, __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? "-big-endian" : "");
    term_write(terms[TERM_TRANSPORT],
               settings.transport & 1 << TRANSPORT_AUTO ? "auto" : ways[settings.transport >> TRANSPORT_SHM]);
    term_write(terms[TERM_ALGORITHMS], settings.algorithms ? settings.algorithms : "unset");
    term_write(terms[TERM_THRESHOLDS], settings.thresholds ? settings.thresholds : "unset");
    term_write(terms[TERM_NEIGHBOR], settings.neighbor == NEIGHBOR_DIRECT ? "direct" : "planned");
    term_write(terms[TERM_RDMA], rdma[settings.rdma]);
    sprintf(terms[TERM_RC_LIMIT], "%d", (int)settings.rc_limit);
    term_write(terms[TERM_MATCHING], settings.matching == MATCHING_FABRIC ? "fabric" : "library");
    term_write(terms[TERM_PROVIDER], settings.ofi_provider ? settings.ofi_provider : "auto");
}

void agreement_write(char value[BOOT_VALUE_LIMIT])
{
    char terms[TERMS][TERM_LIMIT], host[HOST_NAME_MAX + 1] = "", host_term[TERM_LIMIT], *end = value;

    terms_write(terms);
    gethostname(host, sizeof host - 1);
    term_write(host_term, host);
    /* Only the algorithms, the thresholds and the provider can be long. */
    for (int term = 0; term < TERMS; term++)
        end = stpcpy(stpcpy(end, terms[term]), "/");
    stpcpy(end + sprintf(end, "%" PRIx64 "/", job.id), host_term);
}

int agreement_publish(void)
{
    char value[BOOT_VALUE_LIMIT];

    if (job.rank != boot_first_rank())
        return OK;
    agreement_write(value);
    return boot_put(key, value);
}

/* It moves `rest` past the terms. Between jobs only the kind of network matters, which the business cards tell. */
static int terms_compare(char **rest, bool of_other_job)
{
    const char *last_slash = strrchr(*rest, '/'), *host = last_slash ? last_slash + 1 : "its host";
    char terms[TERMS][TERM_LIMIT];

    terms_write(terms);
    for (int term = 0; term < TERMS; term++) {
        const char *other = strsep(rest, "/");

        if (!other || (strcmp(other, terms[term]) != 0 && !(of_other_job && term >= TERM_TRANSPORT)))
            return FAIL(ERR_OTHER, "%s is %s here, but %s for %s on %s. Make it the same for all ranks.",
                        term_names[term], terms[term], other ? other : "unknown",
                        of_other_job ? "the other job" : "rank 0", host);
    }
    return OK;
}

int agreement_check(void)
{
    char value[BOOT_VALUE_LIMIT], *rest = value;

    if (job.rank == boot_first_rank())
        return OK;
    TRY(boot_get(boot_first_rank(), key, value));
    TRY(terms_compare(&rest, false));
    job.id = rest ? strtoull(rest, NULL, 16) : 0;
    return OK;
}

int agreement_check_other_job(char *value)
{
    return terms_compare(&value, true);
}
