/* Atomic mode where a file's locks do not reach all its ranks: whoever holds the one token may access the file. */
#pragma once

#include "io/file.h"

/* Collective. Sets `by_token` if the file needs it. */
void token_open_if_needed(struct file *file);

/* After a barrier. */
void token_close(struct file *file);

/* The request finishes when this rank has the token for one access. */
struct request *token_ask(struct file *file);
void token_return(struct file *file);
