/* Sending without a copy: a pipe hands the kernel the pages themselves, which it reads until the peer has them. */
#pragma once

#include <sys/types.h>
#include <sys/uio.h>

/* Like send. What the socket does not take stays in the one pipe, so the next call for that socket goes on from there;
 * meanwhile other sockets are sent to by copying, as they are if the kernel refuses to lend the pages. */
ssize_t splice_send(int socket, struct iovec body);

/* For a socket that is about to be closed. */
void splice_forget(int socket);
