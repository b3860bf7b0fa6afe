/* What opens a connection.
 *
 *   dialler                  listener
 *            <-- greeting    its name, by which the dialler knows that this address led to the right process
 *   hello -->                the listener's secret, and who is calling
 *            <-- verdict     one byte
 *
 * Name and secret are random, and published only through the launcher. A secret is never sent to a wrong address. */
#pragma once

#include "transport/frame.h"

enum { TOKEN_BYTES = 16 };

struct credentials {
    uint8_t name[TOKEN_BYTES], secret[TOKEN_BYTES];
};

/* A greeting is a hello without the process and its job. */
struct hello {
    char magic[6];
    uint16_t version;
    uint8_t token[TOKEN_BYTES];
    int32_t process;               /* its rank */
    uint8_t job[sizeof(uint64_t)]; /* its job's id; 0 for the listener's own */
};

enum { GREETING_BYTES = offsetof(struct hello, process) };

/* VERDICT_YIELD: both have dialled, and the listener's own connection stands. */
enum verdict { VERDICT_WELCOME = 'W', VERDICT_YIELD = 'Y' };

int credentials_make(struct credentials *credentials);

struct hello hello_make(const uint8_t token[TOKEN_BYTES], int process, uint64_t job_id);

/* Also serves for a greeting. The time that it takes does not depend on the token. */
bool hello_bears(const struct hello *hello, const uint8_t token[TOKEN_BYTES]);

/* It takes the same time wherever they differ. */
bool bytes_match(const void *left, const void *right, size_t count);

/* The calling process, or -1 for a stranger. `process_count` is the size of the listener's job. */
int hello_caller(const struct hello *hello, const struct credentials *own, int own_process, int process_count);
