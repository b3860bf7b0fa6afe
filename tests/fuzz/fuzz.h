/* What a fuzz target supplies. It runs under libFuzzer, or under the small driver beside it. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

struct fuzz_seed {
    const void *bytes;
    size_t length;
};

#define FUZZ_TEXT(literal) \
    { \
        literal, sizeof(literal) - 1 \
    }

/* Inputs to start from. The last is {0}. */
extern const struct fuzz_seed fuzz_seeds[];

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

#define FUZZ_CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))
