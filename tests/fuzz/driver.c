/* Runs a target on its seeds and on seeded mutations of them. Built for libFuzzer, which brings its own main, it
 * instead writes the seeds into the corpus folder that ends the command line. */
#include "fuzz.h"

#include "../random.h"
#include "base/compiler.h"

#include <limits.h>
#include <string.h>

#ifdef WITH_LIBFUZZER

int LLVMFuzzerInitialize(int *count, char ***arguments);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    for (int i = 0; fuzz_seeds[i].bytes; i++) {
        char path[PATH_MAX];

        snprintf(path, sizeof path, "%s/seed-%d", (*arguments)[*count - 1], i);
        /* The last argument may also be one input to replay. */
        FILE *file = fopen(path, "we");
        if (!file)
            break;
        fwrite(fuzz_seeds[i].bytes, 1, fuzz_seeds[i].length, file);
        fclose(file);
    }
    return 0;
}

#else

enum { ROUNDS = 20000, MOST_MUTATIONS = 6, INPUT_LIMIT = 8192 };

static uint8_t input[INPUT_LIMIT];
static size_t length;
static uint64_t state;
static int seed_count;

static size_t position_up_to(size_t most)
{
    return (size_t)random_below(&state, (int)most + 1);
}

static void bytes_insert(size_t at, const void *bytes, size_t count)
{
    count = MIN(count, INPUT_LIMIT - length);
    memmove(input + at + count, input + at, length - at);
    memcpy(input + at, bytes, count);
    length += count;
}

static void input_mutate(void)
{
    const struct fuzz_seed *other = &fuzz_seeds[random_below(&state, seed_count)];
    size_t at = position_up_to(length), from = position_up_to(other->length);
    size_t piece = position_up_to(other->length - from), cut = position_up_to(MIN(length - at, 8));
    uint8_t byte = (uint8_t)random_next(&state);

    switch (random_below(&state, 6)) {
    case 0:
        if (at < length)
            input[at] ^= (uint8_t)(1 << byte % 8);
        break;
    case 1:
        bytes_insert(at, &byte, 1);
        break;
    case 2:
        memmove(input + at, input + at + cut, length - at - cut);
        length -= cut;
        break;
    case 3:
        length = at;
        break;
    case 4:
        bytes_insert(at, (const uint8_t *)other->bytes + from, piece);
        break;
    default:
        for (int repeats = byte; repeats > 0; repeats--)
            bytes_insert(at, (const uint8_t *)other->bytes + from, MIN(piece, 5));
    }
}

int main(void)
{
    state = random_seed(1);
    while (fuzz_seeds[seed_count].bytes)
        seed_count++;
    FUZZ_CHECK(seed_count > 0);
    for (int round = 0; round < ROUNDS; round++) {
        length = 0;
        bytes_insert(0, fuzz_seeds[round % seed_count].bytes, fuzz_seeds[round % seed_count].length);
        for (int left = round < seed_count ? 0 : 1 + random_below(&state, MOST_MUTATIONS); left > 0; left--)
            input_mutate();

        /* In a block of its own size, a sanitizer sees any read past the end. */
        uint8_t *exact = malloc(MAX(length, 1));
        LLVMFuzzerTestOneInput(memcpy(exact, input, length), length);
        free(exact);
    }
    return 0;
}

#endif
