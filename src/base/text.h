/* Text that grows, and lists of words. Running out of memory is fatal, as in memory.h. */
#pragma once

#include "base/memory.h"

#include <stdarg.h>
#include <string.h>

/* Like sprintf and vsprintf, into new memory. */
PRINTF(1, 2) char *text_format(const char *format, ...);
PRINTF(1, 0) char *text_format_list(const char *format, va_list arguments);

static inline bool text_begins_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

/* NULL if it is unset or empty. */
const char *variable_text(const char *name);

/* For the kernel's small files: the rest of the first line of FOLDER/NAME that begins with `key`, without its newline.
 * It is empty if there is no such file or line. */
enum { FILE_LINE_LIMIT = 256 };
char *file_line(const char *folder, const char *name, const char *key, char line[FILE_LINE_LIMIT]);

/* Bytes that grow at the back and are taken from the front. */
struct text {
    char *bytes; /* followed by a terminator, once anything has been appended */
    size_t length, capacity;
};

void text_append(struct text *text, const void *bytes, size_t length);
PRINTF(2, 3) void text_print(struct text *text, const char *format, ...);
void text_drop(struct text *text, size_t length);

/* A command line, as for exec. It owns its words. */
struct words {
    char **list; /* followed by NULL, once anything has been added */
    size_t count;
};

/* Returns the new word. */
PRINTF(2, 3) char *words_add(struct words *words, const char *format, ...);

/* Adds the parts of a text that blanks separate. */
void words_add_each(struct words *words, const char *text);
