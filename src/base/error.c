#include "base/error.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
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

static PRINTF(1, 0) void report(const char *format, va_list arguments)
{
    char text[2 * TEXT_LIMIT], host[HOST_NAME_MAX + 1] = "";

    vsnprintf(text, sizeof text, format, arguments);
    gethostname(host, sizeof host - 1);
    if (own_rank < 0)
        dprintf(STDERR_FILENO, "godwit: %s\n", text);
    else
        dprintf(STDERR_FILENO, "godwit: rank %d on %s: %s\n", own_rank, host, text);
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
