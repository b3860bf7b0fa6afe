#include "base/text.h"

#include "base/error.h"

#include <stdio.h>

#define BLANKS " \t"

char *text_format_list(const char *format, va_list arguments)
{
    char *text;

    if (vasprintf(&text, format, arguments) < 0)
        error_fatal("out of memory.");
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

const char *variable_text(const char *name)
{
    const char *text = getenv(name);

    return text && *text ? text : NULL;
}

char *file_line(const char *folder, const char *name, const char *key, char line[FILE_LINE_LIMIT])
{
    char *path = text_format("%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    bool found = false;

    while (file && !found && fgets(line, FILE_LINE_LIMIT, file))
        found = text_begins_with(line, key);
    if (file)
        fclose(file);
    free(path);
    line[found ? strcspn(line, "\n") : 0] = '\0';
    return found ? line + strlen(key) : line;
}

void text_append(struct text *text, const void *bytes, size_t length)
{
    if (!text->bytes || text->length + length >= text->capacity) {
        text->capacity = MAX(2 * text->capacity, text->length + length + 1);
        text->bytes = memory_resize(text->bytes, text->capacity, 1);
    }
    memcpy(text->bytes + text->length, bytes, length);
    text->bytes[text->length += length] = '\0';
}

void text_print(struct text *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    char *piece = text_format_list(format, arguments);
    va_end(arguments);
    text_append(text, piece, strlen(piece));
    free(piece);
}

void text_drop(struct text *text, size_t length)
{
    if (length)
        memmove(text->bytes, text->bytes + length, (text->length -= length) + 1);
}

char *words_add(struct words *words, const char *format, ...)
{
    va_list arguments;

    words->list = memory_resize(words->list, words->count + 2, sizeof *words->list);
    va_start(arguments, format);
    words->list[words->count++] = text_format_list(format, arguments);
    va_end(arguments);
    words->list[words->count] = NULL;
    return words->list[words->count - 1];
}

void words_add_each(struct words *words, const char *text)
{
    for (; *(text += strspn(text, BLANKS)); text += strcspn(text, BLANKS))
        words_add(words, "%.*s", (int)strcspn(text, BLANKS), text);
}
