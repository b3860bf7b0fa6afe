/* The files that users write for mpiexec: reading them, and cutting them into lines and words. */
#pragma once

#include "base/text.h"

enum { TEXTFILE_LIMIT = 16 << 20 }; /* bytes */

/* `kind` names the file in an explanation, as "hostfile" does. The caller frees the text, even after a failure. */
int textfile_read(const char *path, const char *kind, struct text *text);

/* Reads a file that agents need too. Only mpiexec opens it, and the plan carries its text. */
int textfile_share(const char *path, const char *kind, const char **text);

/* The path and the text of each shared file. */
extern struct words textfiles_shared;

struct lines {
    const char *next, *end;
    int number; /* of the latest line */
};

/* Takes a line without its end, which is LF, CRLF or CR, and without a byte-order mark. False after the last. */
bool lines_next(struct lines *lines, const char **line, size_t *length);

/* Gives `take` the words of each line that has any, in a list that it may keep. Quotes keep blanks, a final backslash
 * joins the next line, and '#' before a word begins a comment. Nothing is expanded. A failure names the line. */
int textfile_split(const char *path, const char *kind, int (*take)(char **words));
