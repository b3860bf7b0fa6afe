/* The PMI-1 parser, which both the ranks and mpiexec use. */
#include "fuzz.h"

#include "boot/pmi.h"

#include <string.h>

const struct fuzz_seed fuzz_seeds[] = {
    FUZZ_TEXT("cmd=put quiet=1 kvsname=godwit key=card-0 value=a=b,c"),
    FUZZ_TEXT("value=x\trc=-2147483648  cmd=get_result\n"),
    FUZZ_TEXT("cmd=abort rc=2147483647"),
    FUZZ_TEXT("(vector,(0,4,2),(7,1,3))"),
    FUZZ_TEXT("(vector,(1073741823,1073741823,1))"),
    {0},
};

static void field_check(const char *line, const char *key, size_t capacity)
{
    char *value = malloc(capacity), pair[PMI_LINE_LIMIT];

    if (pmi_field(line, key, value, capacity)) {
        snprintf(pair, sizeof pair, "%s=%s", key, value);
        FUZZ_CHECK(strlen(value) < capacity && !strpbrk(value, " \t\n") && strstr(line, pair));
    }
    free(value);
}

static void mapping_check(const char *line, int ranks)
{
    int *nodes = memset(malloc((size_t)ranks * sizeof *nodes), -1, (size_t)ranks * sizeof *nodes);

    if (pmi_mapping_parse(line, ranks, nodes))
        for (int rank = 0; rank < ranks; rank++)
            FUZZ_CHECK(nodes[rank] >= 0);
    free(nodes);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    char *line = strndup((const char *)bytes, length), text[16];

    field_check(line, "cmd", 4);
    field_check(line, "key", PMI_KEY_LIMIT + 1);
    field_check(line, "value", PMI_VALUE_LIMIT + 1);

    int number = pmi_number(line, "rc", 0);
    if (number == pmi_number(line, "rc", 1))
        FUZZ_CHECK(pmi_field(line, "rc", text, sizeof text) && strtoll(text, NULL, 10) == number);
    mapping_check(line, 1 + (int)(length % 97));
    free(line);
    return 0;
}
