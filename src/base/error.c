#include "base/error.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { TEXT_LIMIT = 1024 };

static _Thread_local char explanation[TEXT_LIMIT];
static int own_rank = -1;

void error_explain(const char *format, ...)
{
    /* The arguments may point into the explanation that this one replaces. */
    char text[TEXT_LIMIT];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    snprintf(explanation, sizeof explanation, "%s", text);
}

const char *error_explanation(void)
{
    return explanation;
}

void error_identify(int rank)
{
    own_rank = rank;
}

const char *error_remedy(int cause, const char *otherwise)
{
    switch (cause) {
    case EMFILE:
        return "Raise ulimit -n.";
    case ENFILE:
        return "Raise the host's fs.file-max.";
    case ENOMEM:
    case ENOBUFS:
        return "Give the job more memory, or run fewer ranks here.";
    case EBADF:
    case ENOTSOCK:
        return "Check that the program closes only its own descriptors.";
    default:
        return otherwise;
    }
}

static PRINTF(1, 0) void report(const char *format, va_list arguments)
{
    char line[2 * TEXT_LIMIT] = "godwit: ", host[HOST_NAME_MAX + 1] = "";

    gethostname(host, sizeof host - 1);
    if (own_rank >= 0)
        snprintf(line, sizeof line, "godwit: rank %d on %s: ", own_rank, host);
    vsnprintf(line + strlen(line), sizeof line - strlen(line), format, arguments);

    size_t length = strlen(line);

    line[length] = '\n';
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, length + 1));
}

void error_report(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
}

void error_fatal(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report(format, arguments);
    va_end(arguments);
    fflush(stdout);
    _exit(1);
}
