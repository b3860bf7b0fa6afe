/* The boot layer: PMI lines, process mappings, the kernel's cgroup files, and published names. */
#include "base/error.h"
#include "base/settings.h"
#include "boot/names.h"
#include "boot/nodes.h"
#include "boot/pmi.h"
#include "boot/quota.h"
#include "boot/spare_memory.h"

#include <ftw.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

static void fields_are_found_by_their_whole_key(void **state)
{
    const char *line = " subkey=1\tkey=a=b  empty= rc=-12 big=99999999999 bare";
    char value[4];

    (void)state;
    assert_true(pmi_field(line, "key", value, sizeof value));
    assert_string_equal(value, "a=b");
    assert_false(pmi_field(line, "key", value, 3));
    assert_false(pmi_field(line, "ke", value, sizeof value));
    assert_false(pmi_field(line, "bare", value, sizeof value));
    assert_int_equal(pmi_number(line, "rc", 7), -12);
    assert_int_equal(pmi_number(line, "empty", 7), 7);
    assert_int_equal(pmi_number(line, "big", 7), 7);
}

static void mappings_repeat_and_bad_ones_are_refused(void **state)
{
    static const char *const bad[] = {"",
                                      "))",
                                      "(vector,)",
                                      "(vector,(0,1,1)",
                                      "(vector,(0,1))",
                                      "(vector,(0,0,4))",
                                      "(vector,(-1,1,1))",
                                      "(vector,(0,1,1))x",
                                      "(vector,(0,99999999999,1))"};
    int nodes[8], blocks[] = {0, 0, 1, 1, 2, 2, 2, 0};

    (void)state;
    assert_true(pmi_mapping_parse("(vector,(0,2,2),(5,3,0),(2,1,3))", 8, nodes));
    assert_memory_equal(nodes, blocks, sizeof nodes);
    assert_true(pmi_mapping_parse("(vector,(0,1000000,1000000))", 8, nodes));
    assert_int_equal(nodes[7], 0);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_false(pmi_mapping_parse(bad[i], 8, nodes));
}

static void nodes_are_numbered_by_their_lowest_ranks(void **state)
{
    enum { RANKS = 7, SLOTS = 2 * RANKS + 1 };
    /* These collide, and wrap round the end of the table. */
    int nodes[RANKS] = {SLOTS - 1, 2 * SLOTS - 1, 0, SLOTS - 1, INT_MAX, 0, 2 * SLOTS - 1};

    (void)state;
    assert_int_equal(nodes_renumber(nodes, RANKS), 4);
    assert_memory_equal(nodes, ((int[]){0, 1, 2, 0, 3, 2, 1}), sizeof nodes);
}

static void file_write(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");

    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

static int quota_of(const char *cgroup, const char *mountinfo)
{
    file_write("cgroup", cgroup);
    file_write("mountinfo", mountinfo);
    return quota_find("cgroup", "mountinfo");
}

static void the_tightest_quota_counts(void **state)
{
    const char *host = "1 0 0:1 / / rw - ext4 /dev/root rw\n2 1 0:2 / top rw shared:9 - cgroup2 cgroup2 rw\n";
    const char *container = "2 1 0:2 /pod other rw - cgroup2 cgroup2 rw\n3 1 0:2 /pod1 top rw - cgroup2 cgroup2 rw\n";
    const char *hybrid =
        "2 1 0:2 / none rw - cgroup cgroup rw,cpuset\n3 1 0:3 / top rw - cgroup cgroup rw,cpu,cpuacct\n";

    (void)state;
    assert_int_equal(mkdir("top", 0700) || mkdir("top/a", 0700) || mkdir("top/a/b", 0700), 0);
    file_write("top/a/b/cpu.max", "max 100000\n");
    assert_int_equal(quota_of("0::/a/b\n", host), INT_MAX);
    file_write("top/cpu.max", "800000 100000\n");
    file_write("top/a/cpu.max", "250000 100000\n");
    assert_int_equal(quota_of("0::/a/b\n", host), 3);
    assert_int_equal(quota_of("0::/\n", host), 8);
    assert_int_equal(quota_of("0::/pod1/a\n", container), 3);
    assert_int_equal(quota_of("0::/elsewhere\n", container), INT_MAX);

    file_write("top/a/b/cpu.cfs_quota_us", "-1\n");
    file_write("top/a/cpu.cfs_quota_us", "100000\n");
    file_write("top/a/cpu.cfs_period_us", "50000\n");
    assert_int_equal(quota_of("3:cpuset:/\n2:cpu,cpuacct:/a/b\n0::/\n", hybrid), 2);
    assert_int_equal(quota_find("absent", "absent"), INT_MAX);
}

static void the_tightest_memory_limit_counts(void **state)
{
    (void)state;
    assert_int_equal(mkdir("memory", 0700) || mkdir("memory/job", 0700), 0);
    file_write("mountinfo",
               "2 1 0:2 / memory rw - cgroup2 cgroup2 rw\n3 1 0:3 / memory rw - cgroup cgroup rw,memory\n");
    file_write("cgroup", "0::/job\n");
    file_write("memory/job/memory.max", "max\n");
    file_write("memory/job/memory.stat", "anon_thp 1\nanon 1000\nfile 5000\nshmem 500\ntotal_rss 300\n");
    assert_true(spare_memory_in_cgroup("cgroup", "mountinfo") == INT64_MAX);
    file_write("memory/job/memory.max", "8000\n");
    assert_int_equal(spare_memory_in_cgroup("cgroup", "mountinfo"), 7000 - 1500);
    file_write("memory/memory.high", "800\n");
    assert_int_equal(spare_memory_in_cgroup("cgroup", "mountinfo"), 700);

    file_write("cgroup", "4:memory:/job\n0::/\n");
    file_write("memory/job/memory.limit_in_bytes", "800\n");
    assert_int_equal(spare_memory_in_cgroup("cgroup", "mountinfo"), 700 - 300);
}

static char scratch[32];

static int scratch_enter(void **state)
{
    (void)state;
    strcpy(scratch, "/tmp/godwit-test-XXXXXX");
    return !mkdtemp(scratch) || chdir(scratch);
}

/* Where every rank of a job publishes a name, looking at them all each time would take the square of their number. */
static void a_look_up_opens_only_its_own_file(void **state)
{
    enum { NAMES = 20 };
    char service[16], port[16], events[4096];
    int watch = inotify_init1(IN_NONBLOCK);

    (void)state;
    settings.name_folder = scratch;
    for (int i = 0; i < NAMES; i++) {
        snprintf(service, sizeof service, "%d", i);
        assert_int_equal(name_publish(service, service), OK);
    }
    assert_true(inotify_add_watch(watch, scratch, IN_OPEN) >= 0);
    assert_int_equal(name_look_up("7", port, sizeof port), OK);
    assert_string_equal(port, "7");
    assert_in_range(read(watch, events, sizeof events), 1, 2 * (sizeof(struct inotify_event) + 32));
    close(watch);
    names_withdraw();
}

static int entry_remove(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static int scratch_remove(void **state)
{
    (void)state;
    return nftw(scratch, entry_remove, 8, FTW_DEPTH | FTW_PHYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fields_are_found_by_their_whole_key),
        cmocka_unit_test(mappings_repeat_and_bad_ones_are_refused),
        cmocka_unit_test(nodes_are_numbered_by_their_lowest_ranks),
        cmocka_unit_test_setup_teardown(the_tightest_quota_counts, scratch_enter, scratch_remove),
        cmocka_unit_test_setup_teardown(the_tightest_memory_limit_counts, scratch_enter, scratch_remove),
        cmocka_unit_test_setup_teardown(a_look_up_opens_only_its_own_file, scratch_enter, scratch_remove),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
