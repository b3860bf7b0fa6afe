#include "transport/tcp/handshake.h"

#include <string.h>

struct hello hello_make(const uint8_t token[TOKEN_BYTES], int process)
{
    struct hello hello = {.magic = {'G', 'o', 'd', 'w', 'i', 't'}, .version = WIRE_VERSION, .process = process};

    memcpy(hello.token, token, TOKEN_BYTES);
    return hello;
}

bool hello_bears(const struct hello *hello, const uint8_t token[TOKEN_BYTES])
{
    struct hello expected = hello_make(token, 0);
    volatile uint8_t difference = 0;

    for (size_t at = 0; at < GREETING_BYTES; at++)
        difference |= ((const uint8_t *)hello)[at] ^ ((const uint8_t *)&expected)[at];
    return !difference;
}

int hello_caller(const struct hello *hello, const struct credentials *own, int own_process, int process_count)
{
    bool known = hello->process >= 0 && hello->process < process_count && hello->process != own_process;

    return hello_bears(hello, own->secret) && known ? hello->process : -1;
}
