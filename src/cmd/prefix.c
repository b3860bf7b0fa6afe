#include "cmd/prefix.h"

#include "base/error.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *prefix_find(void)
{
    static char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof path - 1);

    if (length < 0)
        error_fatal("cannot read /proc/self/exe to find Godwit's files: %s. Mount /proc.", strerror(errno));
    path[length] = '\0';
    return dirname(dirname(path));
}

char *text_format(const char *format, ...)
{
    char *text;
    va_list arguments;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        error_fatal("out of memory.");
    return text;
}
