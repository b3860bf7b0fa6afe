#include "cmd/mpiexec/pattern.h"

#include "base/clock.h"
#include "base/error.h"
#include "cmd/mpiexec/placement.h"

#include <stdio.h>
#include <time.h>

int pattern_check(const char *pattern, const char *flag)
{
    for (const char *at = pattern; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("rRhpgtscT%", at[1]))
            return FAIL(ERR_ARG, "%s has \"%.2s\", which stands for nothing. Use %%r, %%h, %%p, %%g, %%t or %%%%.",
                        flag, at);
    return OK;
}

bool pattern_has(const char *pattern, const char *marks)
{
    for (const char *at = pattern; at && (at = strchr(at, '%')); at += 2)
        if (strchr(marks, at[1]))
            return true;
    return false;
}

static void time_append(struct text *text, bool is_numeric)
{
    char written[64];
    struct tm parts;
    time_t now = time(NULL);

    localtime_r(&now, &parts);
    text_append(text, written, strftime(written, sizeof written, is_numeric ? "%F %T" : "%a %b %e %T %Y", &parts));
}

void pattern_expand(struct text *text, const char *pattern, int rank, bool is_errors)
{
    for (const char *mark; *(mark = strchrnul(pattern, '%')); pattern = mark + 2) {
        char number[16];

        text_append(text, pattern, (size_t)(mark - pattern));
        if (mark[1] == 'r')
            text_append(text, number, (size_t)snprintf(number, sizeof number, "%d", rank));
        else if (mark[1] == 'R')
            text_print(text, "%0*d", snprintf(number, sizeof number, "%d", placement.ranks - 1), rank);
        else if (mark[1] == 'p' || mark[1] == 'g')
            text_print(text, "%d", mark[1] == 'p' ? placement.own_node : 0);
        else if (mark[1] == 't')
            text_print(text, "%d", (int)((clock_now() - options.start_time) / SECOND));
        else if (mark[1] == 'c' || mark[1] == 'T')
            time_append(text, mark[1] == 'T');
        else
            text_print(text, "%s",
                       mark[1] == 'h'   ? placement.own_name
                       : mark[1] == '%' ? "%"
                       : is_errors      ? "stderr"
                                        : "stdout");
    }
    text_append(text, pattern, strlen(pattern));
}

void pattern_label(struct text *text, const char *bytes, size_t length, bool is_midline, int rank, bool is_errors)
{
    static struct text label;

    label.length = 0;
    pattern_expand(&label, options.label ? options.label : "", rank, is_errors);
    for (const char *end = bytes + length, *next; bytes < end; bytes = next, is_midline = false) {
        const char *line_end = label.length ? memchr(bytes, '\n', (size_t)(end - bytes)) : NULL;

        next = line_end ? line_end + 1 : end;
        text_append(text, label.bytes, is_midline ? 0 : label.length);
        text_append(text, bytes, (size_t)(next - bytes));
    }
}
