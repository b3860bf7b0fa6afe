/* One grammar covers Open MPI's lines, MPICH's, and the items of --host:
 *
 *     [USER@]HOST[:SLOTS] [KEY=VALUE...] [# comment]
 *
 * HOST is a name or an address. An IPv6 address needs brackets only if SLOTS follows. */
#include "cmd/mpiexec/hostfile.h"

#include "base/error.h"
#include "cmd/mpiexec/textfile.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS "._-"

enum key_kind { KEY_SLOTS, KEY_MAX_SLOTS, KEY_USER, KEY_IGNORED };

static const struct {
    const char *name;
    enum key_kind kind;
} keys[] = {
    {"slots", KEY_SLOTS},         {"cpu", KEY_SLOTS},           {"count", KEY_SLOTS},
    {"max_slots", KEY_MAX_SLOTS}, {"max-slots", KEY_MAX_SLOTS}, {"slots_max", KEY_MAX_SLOTS},
    {"slots-max", KEY_MAX_SLOTS}, {"user", KEY_USER},           {"username", KEY_USER},
    {"ifhn", KEY_IGNORED},        {"binding", KEY_IGNORED},
};

static bool name_is_plain(const char *name)
{
    return *name && *name != '-' && !name[strspn(name, NAME_CHARACTERS)];
}

static bool name_is_ipv6(const char *name)
{
    char address[INET6_ADDRSTRLEN];
    size_t length = strcspn(name, "%");

    if (length >= sizeof address || (name[length] && !name_is_plain(name + length + 1)))
        return false;
    snprintf(address, sizeof address, "%.*s", (int)length, name);
    return inet_pton(AF_INET6, address, &(struct in6_addr){0}) == 1;
}

static int host_add(struct host_list *list, const char *user, const char *name, struct host host)
{
    char whole[HOST_NAME_LIMIT + 1];

    if (snprintf(whole, sizeof whole, "%s%s%s", user ? user : "", user ? "@" : "", name) > HOST_NAME_LIMIT)
        return FAIL(ERR_ARG, "a host's name has at most %d bytes.", HOST_NAME_LIMIT);
    if (!name_is_plain(name) && !name_is_ipv6(name))
        return FAIL(ERR_ARG,
                    "\"%s\" is no host name or address. Use letters, digits, '.', '_' and, but not first, '-'.", name);
    if (user && !name_is_plain(user))
        return FAIL(ERR_ARG, "\"%s\" is no user name.", user);
    if (host.max_slots && host.slots > host.max_slots)
        return FAIL(ERR_ARG, "slots is more than max_slots. Lower it.");
    if (list->count == HOST_LIST_LIMIT)
        return FAIL(ERR_ARG, "a list has at most %d hosts.", HOST_LIST_LIMIT);
    list->hosts = memory_grow(list->hosts, (size_t)list->count, sizeof host);
    host.name = memory_string(whole);
    list->hosts[list->count++] = host;
    return OK;
}

static int slots_parse(const char *text, int *slots)
{
    long number = text[strspn(text, DIGITS)] ? 0 : strtol(text, NULL, 10);

    if (number < 1 || number > RANK_LIMIT)
        return FAIL(ERR_ARG, "\"%s\" is no number of slots. Write a number from 1 to %d.", text, RANK_LIMIT);
    if (*slots && *slots != number)
        return FAIL(ERR_ARG, "the slots are given as both %d and %ld. Keep one.", *slots, number);
    *slots = (int)number;
    return OK;
}

static int key_parse(char *word, struct host *host, const char **user, struct host_list *list)
{
    char *value = strchr(word, '=');

    if (!value)
        return FAIL(ERR_ARG, "\"%s\" follows the host. Write one host a line, as HOST slots=N or HOST:N.", word);
    *value++ = '\0';
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (strcasecmp(word, keys[i].name) != 0)
            continue;
        if (keys[i].kind == KEY_USER)
            *user = value;
        else if (keys[i].kind == KEY_IGNORED)
            list->ignores_keys = true;
        else
            return slots_parse(value, keys[i].kind == KEY_SLOTS ? &host->slots : &host->max_slots);
        return OK;
    }
    return FAIL(ERR_ARG,
                "there is no key \"%s\". Use slots, max_slots or user; ssh's own settings go in ~/.ssh/config.", word);
}

int host_line_tidy(const char *text, size_t length, char line[HOST_LINE_LIMIT + 1])
{
    const char *comment = memchr(text, '#', length);
    size_t kept = 0;

    if (comment)
        length = (size_t)(comment - text);
    if (length > HOST_LINE_LIMIT)
        return FAIL(ERR_ARG, "it is longer than %d bytes. Write one entry a line.", HOST_LINE_LIMIT);
    for (size_t i = 0; i < length; i++) {
        bool is_blank = text[i] == ' ' || text[i] == '\t';

        if (!is_blank && !isgraph((unsigned char)text[i]))
            return FAIL(ERR_ARG, "column %zu holds the byte 0x%02x. Write plain text, and save it as ASCII or UTF-8.",
                        i + 1, (unsigned char)text[i]);
        while ((text[i] == '=' || text[i] == ':') && kept && line[kept - 1] == ' ')
            kept--;
        bool is_joined =
            kept && (line[kept - 1] == '=' || (line[kept - 1] == ':' && (kept < 2 || line[kept - 2] != ':')));
        if (!is_blank || !is_joined)
            line[kept++] = is_blank ? ' ' : text[i];
    }
    line[kept] = '\0';
    return OK;
}

int host_line_parse(const char *text, size_t length, struct host_list *list)
{
    char line[HOST_LINE_LIMIT + 1], *rest, *slots = NULL;
    struct host host = {0};
    const char *user = NULL;

    TRY(host_line_tidy(text, length, line));
    char *name = strtok_r(line, BLANKS, &rest);
    if (!name)
        return OK;
    if (strchr(name, '@'))
        user = strsep(&name, "@");

    char *bracket = *name == '[' ? strchr(name, ']') : NULL;
    if (bracket && (!bracket[1] || bracket[1] == ':')) {
        slots = bracket[1] ? bracket + 2 : NULL;
        *bracket = '\0';
        name++;
    } else if (!name_is_ipv6(name)) {
        slots = name;
        name = strsep(&slots, ":");
    }
    if (slots)
        TRY(slots_parse(slots, &host.slots));
    for (char *word; (word = strtok_r(NULL, BLANKS, &rest));)
        TRY(key_parse(word, &host, &user, list));
    return host_add(list, user, name, host);
}

int hostfile_parse(const char *text, size_t length, const char *path, struct host_list *list)
{
    struct lines lines = {text, text + length, 0};
    int before = list->count;

    while (lines_next(&lines, &text, &length))
        if (host_line_parse(text, length, list))
            return FAIL(ERR_ARG, "%s, line %d: %s", path, lines.number, error_explanation());
    return list->count > before ? OK : FAIL(ERR_ARG, "%s names no host. Write one a line.", path);
}

int hostfile_read(const char *path, struct host_list *list)
{
    struct text text = {0};
    int failure = textfile_read(path, "hostfile", &text);

    if (!failure)
        failure = hostfile_parse(text.bytes, text.length, path, list);
    free(text.bytes);
    return failure;
}

int host_option_parse(const char *text, struct host_list *list)
{
    int before = list->count;

    for (size_t length; *text; text += length + !!text[length])
        if (host_line_parse(text, length = strcspn(text, ","), list))
            return FAIL(ERR_ARG, "--host: %s", error_explanation());
    return list->count > before ? OK : FAIL(ERR_ARG, "--host names no host. Write --host a,b or --host a:4,b:4.");
}

/* Steps over a number of at most nine digits. */
static bool number_take(const char **text, int *number)
{
    size_t digits = strspn(*text, DIGITS);

    if (digits < 1 || digits > 9)
        return false;
    *number = (int)strtol(*text, NULL, 10);
    *text += digits;
    return true;
}

/* Adds every name that is `length` bytes of `name` followed by the pattern, and finds the pattern's end. */
static int pattern_expand(char name[HOST_NAME_LIMIT + 1], int length, const char **pattern, struct host_list *list)
{
    const char *next = *pattern + strcspn(*pattern, ",["), *after = strchr(next, ']');

    if (length + (next - *pattern) + (*next == '[' ? 9 : 0) > HOST_NAME_LIMIT)
        return FAIL(ERR_ARG, "a host's name has at most %d bytes.", HOST_NAME_LIMIT);
    length += sprintf(name + length, "%.*s", (int)(next - *pattern), *pattern);
    *pattern = next;
    if (*next != '[')
        return host_add(list, NULL, name, (struct host){0});
    while (next != after) {
        const char *start = ++next;
        int first = 0, last;
        bool is_good = after && number_take(&next, &first);
        int width = (int)(next - start);

        last = first;
        if (is_good && *next == '-') {
            next++;
            is_good = number_take(&next, &last);
        }
        if (!is_good || last < first || (*next != ',' && next != after))
            return FAIL(ERR_ARG, "a range is not of the form [1-4,7].");
        for (int number = first; number <= last; number++) {
            *pattern = after + 1;
            TRY(pattern_expand(name, length + sprintf(name + length, "%0*d", width, number), pattern, list));
        }
    }
    return OK;
}

int slurm_names_parse(const char *names, struct host_list *list)
{
    char name[HOST_NAME_LIMIT + 1];

    do
        TRY(pattern_expand(name, 0, &names, list));
    while (*names++);
    return OK;
}

bool slurm_counts_parse(const char *counts, struct host_list *list)
{
    int filled = 0;

    do {
        int slots, repeats = 1;

        if (!number_take(&counts, &slots) || slots < 1 || slots > RANK_LIMIT)
            return false;
        if (!strncmp(counts, "(x", 2)) {
            counts += 2;
            if (!number_take(&counts, &repeats) || *counts++ != ')')
                return false;
        }
        if (repeats > list->count - filled)
            return false;
        while (repeats--)
            list->hosts[filled++].slots = slots;
    } while (*counts++ == ',');
    return !counts[-1] && filled == list->count;
}

void host_list_clear(struct host_list *list)
{
    for (int i = 0; i < list->count; i++)
        free(list->hosts[i].name);
    free(list->hosts);
    *list = (struct host_list){0};
}
