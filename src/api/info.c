/* Info objects. */
#include "api/args.h"
#include "api/environment.h"

/* Here MPI_INFO_NULL is a mistake. */
INLINE int arg_real_info(const struct info *info)
{
    return ARG_FOUND(info, ERR_INFO, "info object", MPI_INFO_NULL, MPI_INFO_NULL);
}

static int arg_keyed(const struct info *info, const char *key)
{
    TRY(arg_real_info(info));
    if (!key || !*key || strlen(key) > MPI_MAX_INFO_KEY)
        return FAIL(ERR_INFO_KEY, "the key is NULL, empty or too long. Use 1 to %d characters.", MPI_MAX_INFO_KEY);
    return OK;
}

static int arg_length(int length, const char *name)
{
    return length >= 0 ? OK : FAIL(ERR_ARG, "%s is %d. Pass the buffer's length, 0 or more.", name, length);
}

/* Sets the flag, and `value` to NULL unless the key is there. */
static int look_up(struct info *info, const char *key, int *flag, const char **value)
{
    TRY(arg_keyed(info, key));
    *value = info_get(info, key);
    *flag = *value != NULL;
    return OK;
}

struct info *info_give(const struct info *from, MPI_Info *handle)
{
    struct info *info = info_copy(from);

    info->object.handles++;
    *handle = abi_info_handle(info->object.id);
    return info;
}

int api_info_create(MPI_Info *info)
{
    info_give(NULL, info);
    return OK;
}

int api_info_create_env(int argc, char *argv[], MPI_Info *info)
{
    if (argc < 0)
        return FAIL(ERR_ARG, "argc is %d. Pass that of main, or 0.", argc);
    TRY(arg_array(argv, argc, "argv"));
    environment_describe(info_give(NULL, info), argc, argv);
    return OK;
}

int api_info_dup(struct info *info, MPI_Info *newinfo)
{
    TRY(arg_real_info(info));
    info_give(info, newinfo);
    return OK;
}

int api_info_free(struct info *info)
{
    TRY(arg_real_info(info));
    if (info == &info_environment)
        return FAIL(ERR_INFO, "MPI_INFO_ENV is predefined. Free only info objects that the program made.");
    info->object.handles--;
    info_release(info);
    return OK;
}

int api_info_set(struct info *info, const char *key, const char *value)
{
    TRY(arg_keyed(info, key));
    if (!value || strlen(value) > MPI_MAX_INFO_VAL)
        return FAIL(ERR_INFO_VALUE, "the value of \"%s\" is NULL or too long. Use at most %d characters.", key,
                    MPI_MAX_INFO_VAL);
    info_set(info, key, value);
    return OK;
}

int api_info_delete(struct info *info, const char *key)
{
    TRY(arg_keyed(info, key));
    if (!info_delete(info, key))
        return FAIL(ERR_INFO_NOKEY, "the key \"%s\" is not set. Ask MPI_Info_get_string first.", key);
    return OK;
}

/* `valuelen` does not count the final zero. */
int api_info_get(struct info *info, const char *key, int valuelen, char *value, int *flag)
{
    const char *found;

    TRY(arg_length(valuelen, "valuelen"));
    TRY(arg_pointer(value, "value"));
    TRY(look_up(info, key, flag, &found));
    if (found)
        api_copy_text(value, (size_t)valuelen + 1, found);
    return OK;
}

int api_info_get_valuelen(struct info *info, const char *key, int *valuelen, int *flag)
{
    const char *found;

    TRY(look_up(info, key, flag, &found));
    if (found)
        *valuelen = (int)strlen(found);
    return OK;
}

/* `buflen` does count it. */
int api_info_get_string(struct info *info, const char *key, int *buflen, char *value, int *flag)
{
    const char *found;

    TRY(arg_length(*buflen, "buflen"));
    TRY(arg_array(value, *buflen, "value"));
    TRY(look_up(info, key, flag, &found));
    if (!found)
        return OK;
    if (*buflen)
        api_copy_text(value, (size_t)*buflen, found);
    *buflen = (int)strlen(found) + 1;
    return OK;
}

int api_info_get_nkeys(struct info *info, int *nkeys)
{
    TRY(arg_real_info(info));
    *nkeys = info->count;
    return OK;
}

int api_info_get_nthkey(struct info *info, int n, char *key)
{
    TRY(arg_real_info(info));
    TRY(arg_pointer(key, "key"));
    if (n < 0 || n >= info->count)
        return FAIL(ERR_ARG, "there is no key number %d among %d. Count from 0.", n, info->count);
    api_copy_text(key, MPI_MAX_INFO_KEY + 1, info->entries[n].key);
    return OK;
}
