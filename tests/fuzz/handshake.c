/* What a caller sends, read from a socket in pieces as a listener reads it. The first byte says how long each is. */
#include "fuzz.h"

#include "transport/tcp/dial.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAGIC "Godwit\4\0"
#define NAME "its public name."
#define SECRET "its own secret.."

#define OWN_JOB "\0\0\0\0\0\0\0\0"

enum { OWN_PROCESS = 2, PROCESSES = 4 };

const struct fuzz_seed fuzz_seeds[] = {
    FUZZ_TEXT("\0" MAGIC SECRET "\3\0\0\0" OWN_JOB),
    FUZZ_TEXT("\xff" MAGIC SECRET "\0\0\0\0" OWN_JOB "and then frames"),
    FUZZ_TEXT("\5" MAGIC NAME "\1\0\0\0" OWN_JOB),
    FUZZ_TEXT("\x10GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
    {0},
};

static void hello_check(const struct hello *hello, const uint8_t *sent)
{
    struct credentials own;
    uint32_t claimed;

    memcpy(&own, NAME SECRET, sizeof own);
    memcpy(&claimed, sent + GREETING_BYTES, sizeof claimed);

    bool belongs = !memcmp(sent, MAGIC SECRET, GREETING_BYTES) && claimed < PROCESSES && claimed != OWN_PROCESS &&
                   !memcmp(hello->job, OWN_JOB, sizeof hello->job);

    FUZZ_CHECK(hello_caller(hello, &own, OWN_PROCESS, PROCESSES) == (belongs ? (int)claimed : -1));
    FUZZ_CHECK(hello_bears(hello, own.name) == !memcmp(sent, MAGIC NAME, GREETING_BYTES));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    int ends[2], cause = EAGAIN;

    FUZZ_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);

    struct caller caller = {.socket.descriptor = ends[0]};

    for (size_t at = 1; at < length && cause == EAGAIN; at += bytes[0] + 1U) {
        FUZZ_CHECK(write(ends[1], bytes + at, MIN(bytes[0] + 1U, length - at)) > 0);
        cause = caller_read(&caller, sizeof caller.received);
    }
    close(ends[1]);
    FUZZ_CHECK(cause == (length > sizeof caller.received ? 0 : EAGAIN));
    if (cause)
        FUZZ_CHECK(caller_read(&caller, sizeof caller.received) == ECONNRESET);
    else
        hello_check(&caller.received, bytes + 1);
    close(ends[0]);
    return 0;
}
