/* Hostfiles, --host, Slurm's lists and lists of CPUs. An accepted host is safe for ssh, and reads back the same. */
#include "fuzz.h"

#include "base/error.h"
#include "cmd/mpiexec/hostfile.h"

#include <string.h>

const struct fuzz_seed fuzz_seeds[] = {
    FUZZ_TEXT("\xef\xbb\xbf# hosts\r\na slots=2 max_slots=4\r\n\r\nB\tCPU = 1 # last\r\n"),
    FUZZ_TEXT("a:4 ifhn=x binding=user:0,1\nme@b : 2\nc user=me\n"),
    FUZZ_TEXT("[fd00::1]:2,fe80::1%eth0,192.0.2.1:3,::"),
    FUZZ_TEXT("n[08-10,3],r[1-2]n[1-2]x"),
    FUZZ_TEXT("a,b[1-3]\0002(x3),1"),
    FUZZ_TEXT("9,2-5,0"),
    {0},
};

static void host_check(const struct host *host)
{
    const char *at = strchr(host->name, '@');
    struct host_list again = {0};

    FUZZ_CHECK(*host->name && *host->name != '-' && (!at || at[1] != '-') && strlen(host->name) <= HOST_NAME_LIMIT);
    FUZZ_CHECK(!strpbrk(host->name, " \t\r\n!\"#$&'()*,/;<=>?[\\]^`{|}~"));
    FUZZ_CHECK(host->slots >= 0 && host->slots <= RANK_LIMIT && host->max_slots >= 0 && host->max_slots <= RANK_LIMIT);
    FUZZ_CHECK(hostfile_parse(host->name, strlen(host->name), "again", &again) == OK);
    FUZZ_CHECK(again.count == 1 && !strcmp(again.hosts->name, host->name));
    host_list_clear(&again);
}

static void list_check(int failure, struct host_list *list)
{
    FUZZ_CHECK(failure || list->count > 0);
    for (int i = 0; i < MIN(list->count, 100); i++)
        host_check(&list->hosts[i]);
    host_list_clear(list);
}

/* A pattern may rightly stand for a million hosts, which would leave no time for other inputs. */
static bool pattern_is_small(const char *text)
{
    int digits = 0;

    for (; (text = strchr(text, '-')); text++)
        digits += (int)strspn(text + 1, "0123456789");
    return digits <= 4;
}

static void ranges_check(const char *ranges)
{
    int count = ranges_count(ranges);

    FUZZ_CHECK(count > 0 && count <= RANK_LIMIT && ranges_at(ranges, count) == ranges_at(ranges, 0));
    FUZZ_CHECK(ranges_hold(ranges, ranges_at(ranges, count / 2)) && ranges_hold(ranges, ranges_highest(ranges)));
    FUZZ_CHECK(!ranges_hold(ranges, ranges_highest(ranges) + 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    char *text = memcpy(calloc(1, length + 2), bytes, length);
    struct host_list list = {0};

    int failure = hostfile_parse((const char *)bytes, length, "hosts", &list);
    FUZZ_CHECK(!failure || !strncmp(error_explanation(), "hosts, line ", strlen("hosts, line ")) || !list.count);
    list_check(failure, &list);
    list_check(host_option_parse(text, &list), &list);
    if (pattern_is_small(text)) {
        failure = slurm_names_parse(text, &list);
        if (slurm_counts_parse(text + strlen(text) + 1, &list))
            for (int i = 0; i < list.count; i++)
                FUZZ_CHECK(list.hosts[i].slots > 0);
        list_check(failure, &list);
    }
    if (ranges_are_good(text))
        ranges_check(text);
    free(text);
    return 0;
}
