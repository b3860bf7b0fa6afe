#include "transport/tcp/handshake.h"

#include "base/error.h"
#include "boot/jobs.h"

#include <errno.h>
#include <string.h>
#include <sys/random.h>

int credentials_make(struct credentials *credentials)
{
    if (getrandom(credentials, sizeof *credentials, 0) != sizeof *credentials)
        return FAIL(ERR_OTHER, "cannot make a secret: %s. Allow the getrandom system call.", strerror(errno));
    return OK;
}

struct hello hello_make(const uint8_t token[TOKEN_BYTES], int process, uint64_t job_id)
{
    struct hello hello = {.magic = {'G', 'o', 'd', 'w', 'i', 't'}, .version = WIRE_VERSION, .process = process};

    memcpy(hello.token, token, TOKEN_BYTES);
    memcpy(hello.job, &job_id, sizeof job_id);
    return hello;
}

bool bytes_match(const void *left, const void *right, size_t count)
{
    volatile uint8_t differences = 0;

    for (size_t i = 0; i < count; i++)
        differences |= ((const uint8_t *)left)[i] ^ ((const uint8_t *)right)[i];
    return !differences;
}

bool hello_bears(const struct hello *hello, const uint8_t token[TOKEN_BYTES])
{
    struct hello expected = hello_make(token, 0, 0);

    return bytes_match(hello, &expected, GREETING_BYTES);
}

int hello_caller(const struct hello *hello, const struct credentials *own, int own_process, int process_count)
{
    struct process_name name = {.rank = hello->process};

    memcpy(&name.job, hello->job, sizeof name.job);
    if (!hello_bears(hello, own->secret))
        return -1;

    int process = name.job ? process_named(name) : name.rank >= 0 && name.rank < process_count ? name.rank : -1;

    return process == own_process ? -1 : process;
}
