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

bool hello_bears(const struct hello *hello, const uint8_t token[TOKEN_BYTES])
{
    struct hello expected = hello_make(token, 0, 0);
    volatile uint8_t difference = 0;

    for (size_t at = 0; at < GREETING_BYTES; at++)
        difference |= ((const uint8_t *)hello)[at] ^ ((const uint8_t *)&expected)[at];
    return !difference;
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
