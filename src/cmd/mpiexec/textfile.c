#include "cmd/mpiexec/textfile.h"

#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

struct words textfiles_shared;

int textfile_read(const char *path, const char *kind, struct text *text)
{
    FILE *file = fopen(path, "re");
    char block[BUFSIZ];
    int failure = OK;

    text_append(text, "", 0);
    for (size_t count; file && text->length <= TEXTFILE_LIMIT && (count = fread(block, 1, sizeof block, file));)
        text_append(text, block, count);
    if (!file || ferror(file))
        failure = FAIL(ERR_ARG, "cannot read the %s %s: %s.", kind, path, strerror(errno));
    else if (text->length > TEXTFILE_LIMIT)
        failure = FAIL(ERR_ARG, "%s is larger than a %s may be, %d MiB.", path, kind, TEXTFILE_LIMIT >> 20);
    if (file)
        fclose(file);
    return failure;
}

int textfile_share(const char *path, const char *kind, const char **text)
{
    size_t at = 0;

    while (at < textfiles_shared.count && strcmp(textfiles_shared.list[at], path) != 0)
        at += 2;
    if (at == textfiles_shared.count) {
        struct text read = {0};
        int failure = textfile_read(path, kind, &read);

        if (!failure && strlen(read.bytes) != read.length)
            failure = FAIL(ERR_ARG, "the %s %s holds the byte 0x00. Save it as ASCII or UTF-8.", kind, path);
        if (!failure) {
            words_add(&textfiles_shared, "%s", path);
            words_add(&textfiles_shared, "%s", read.bytes);
        }
        free(read.bytes);
        TRY(failure);
    }
    *text = textfiles_shared.list[at + 1];
    return OK;
}

bool lines_next(struct lines *lines, const char **line, size_t *length)
{
    static const char byte_order_mark[] = {'\xef', '\xbb', '\xbf'};
    const char *start = lines->next, *end = lines->end;

    if (start == end)
        return false;
    /* Files that were joined have a mark in the middle. */
    if (end - start >= (ptrdiff_t)sizeof byte_order_mark && !memcmp(start, byte_order_mark, sizeof byte_order_mark))
        start += sizeof byte_order_mark;

    const char *stop = start;
    while (stop < end && *stop != '\n' && *stop != '\r')
        stop++;
    *line = start;
    *length = (size_t)(stop - start);
    lines->next = stop + (stop < end) + (end - stop > 1 && stop[0] == '\r' && stop[1] == '\n');
    lines->number++;
    return true;
}

/* The width of the blank at `at`, if there is one. Text from a web page has no-break spaces. */
static int blank_width(const char *at)
{
    return *at == ' ' || *at == '\t' ? 1 : text_begins_with(at, "\xc2\xa0") ? 2 : 0;
}

static int line_split(const char *at, const char *end, struct words *words, bool *continues)
{
    while (end > at && (end[-1] == ' ' || end[-1] == '\t'))
        end--;
    *continues = end > at && end[-1] == '\\';
    for (end -= *continues; at < end;) {
        struct text word = {0};
        char quote = 0;

        if (*at == '#') {
            *continues = false;
            break;
        }
        for (; at < end && (quote || !blank_width(at)); at++) {
            bool is_quote = quote ? *at == quote : *at == '"' || *at == '\'';

            if (iscntrl((unsigned char)*at) && *at != '\t') {
                free(word.bytes);
                return FAIL(ERR_ARG, "it holds the control byte 0x%02x. Write plain text.", (unsigned char)*at);
            }
            text_append(&word, at, !is_quote);
            if (is_quote)
                quote = quote ? '\0' : *at;
        }
        if (word.bytes)
            words_add(words, "%s", word.bytes);
        free(word.bytes);
        if (quote)
            return FAIL(ERR_ARG, "a quote (%c) is not closed. Close it on the same line.", quote);
        at += at < end ? blank_width(at) : 0;
    }
    return OK;
}

int textfile_split(const char *path, const char *kind, int (*take)(char **words))
{
    static struct words *kept;
    static size_t kept_count;
    const char *text, *line;
    bool continues = false;

    TRY(textfile_share(path, kind, &text));
    struct lines lines = {text, text + strlen(text), 0};
    for (size_t length; lines_next(&lines, &line, &length);) {
        if (!kept_count || (!continues && kept[kept_count - 1].count)) {
            kept = memory_grow(kept, kept_count, sizeof *kept);
            kept[kept_count++] = (struct words){0};
        }

        struct words *words = &kept[kept_count - 1];
        if (line_split(line, line + length, words, &continues) ||
            (words->count && (!continues || lines.next == lines.end) && take(words->list)))
            return FAIL(ERR_ARG, "%s, line %d: %s", path, lines.number, error_explanation());
    }
    return OK;
}
