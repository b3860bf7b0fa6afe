/* The settings as control variables, and the counters as performance variables. */
#include "api/entry.h"
#include "api/tool.h"
#include "base/memory.h"
#include "base/settings.h"
#include "base/stats.h"

/* ---- control variables: a handle is just the setting's index ---- */

static int setting_count(void)
{
    int count = 0;

    while (setting_table[count].name)
        count++;
    return count;
}

static const char *setting_name(int index)
{
    return setting_table[index].name;
}

static MPI_Datatype setting_type(const struct setting *setting)
{
    return setting->kind == SETTING_CHOICE ? MPI_INT : setting->kind == SETTING_NUMBER ? MPI_COUNT : MPI_CHAR;
}

static int arg_control(MPI_T_cvar_handle handle, const void *buffer, const struct setting **setting)
{
    if (TOOL_NUMBER(handle) >= (uintptr_t)setting_count())
        return MPI_T_ERR_INVALID_HANDLE;
    *setting = &setting_table[TOOL_NUMBER(handle)];
    return buffer ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int api_t_cvar_get_num(int *num)
{
    return tool_answer(num, setting_count());
}

int api_t_cvar_get_index(const char *name, int *index)
{
    return tool_find(name, setting_count(), setting_name, index);
}

int api_t_cvar_get_info(int index, char *name, int *name_len, int *verbosity, MPI_Datatype *datatype,
                        MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *scope)
{
    TRY(tool_index(index, setting_count()));

    const struct setting *setting = &setting_table[index];

    tool_give_text(setting->name, name, name_len);
    tool_give_text(setting->help, desc, desc_len);
    TOOL_GIVE(verbosity, MPI_T_VERBOSITY_USER_BASIC);
    TOOL_GIVE(datatype, setting_type(setting));
    TOOL_GIVE(enumtype, setting->kind == SETTING_CHOICE ? tool_enum(setting->name, setting->values) : MPI_T_ENUM_NULL);
    TOOL_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    TOOL_GIVE(scope, MPI_T_SCOPE_ALL);
    return MPI_SUCCESS;
}

int api_t_cvar_handle_alloc(int index, void *object, MPI_T_cvar_handle *handle, int *count)
{
    (void)object;
    TRY(tool_index(index, setting_count()));
    if (!handle)
        return MPI_T_ERR_INVALID;
    *handle = TOOL_HANDLE(MPI_T_cvar_handle, index);
    return tool_answer(count, setting_type(&setting_table[index]) == MPI_CHAR ? SETTING_TEXT_LIMIT : 1);
}

int api_t_cvar_handle_free(MPI_T_cvar_handle *handle)
{
    const struct setting *setting;

    TRY(arg_control(handle ? *handle : MPI_T_CVAR_HANDLE_NULL, handle, &setting));
    *handle = MPI_T_CVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int api_t_cvar_read(MPI_T_cvar_handle handle, void *buffer)
{
    const struct setting *setting;

    TRY(arg_control(handle, buffer, &setting));
    if (setting->kind == SETTING_CHOICE)
        *(int *)buffer = (int)*(const int64_t *)setting->value;
    else if (setting->kind == SETTING_NUMBER)
        *(MPI_Count *)buffer = *(const int64_t *)setting->value;
    else
        setting_spell(setting, setting->value, buffer);
    return MPI_SUCCESS;
}

int api_t_cvar_write(MPI_T_cvar_handle handle, const void *buffer)
{
    const struct setting *setting;
    char text[SETTING_TEXT_LIMIT];

    TRY(arg_control(handle, buffer, &setting));
    if (api_phase != API_UNOPENED)
        return MPI_T_ERR_CVAR_SET_NEVER;
    if (setting->kind == SETTING_CHOICE) {
        if (!choice_name(setting->values, *(const int *)buffer, text))
            return MPI_T_ERR_INVALID;
    } else if (setting->kind == SETTING_NUMBER) {
        setting_spell(setting, buffer, text);
    } else if (strlen(buffer) != (size_t)api_copy_text(text, sizeof text, buffer)) {
        return MPI_T_ERR_INVALID;
    }
    return setting_change(setting, text) ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

/* ---- performance variables: a handle counts what its counter gains while it is started ---- */

#define COUNTER_ENTRY(name, description) {#name, description, &stats.name},

static const struct counter {
    const char *name, *description;
    const uint64_t *value;
} counters[] = {COUNTERS(COUNTER_ENTRY)};

struct meter {
    const struct counter *counter;
    MPI_T_pvar_session session;
    bool started;
    uint64_t value, seen; /* what it showed, and what the counter did, when it was last brought up to date */
};

/* A session has no state but its number, so its item is just the table. */
static struct table sessions, meters;

enum action { ACTION_START, ACTION_STOP, ACTION_RESET, ACTION_FREE };

static const char *counter_name(int index)
{
    return counters[index].name;
}

static void meter_update(struct meter *meter)
{
    if (meter->started)
        meter->value += *meter->counter->value - meter->seen;
    meter->seen = *meter->counter->value;
}

static int arg_tool_session(MPI_T_pvar_session session)
{
    return table_find(&sessions, TOOL_NUMBER(session)) ? MPI_SUCCESS : MPI_T_ERR_INVALID_SESSION;
}

/* The meter that it gives is up to date. */
static int arg_meter(MPI_T_pvar_session session, MPI_T_pvar_handle handle, struct meter **meter)
{
    TRY(arg_tool_session(session));
    *meter = table_find(&meters, TOOL_NUMBER(handle));
    if (!*meter || (*meter)->session != session)
        return MPI_T_ERR_INVALID_HANDLE;
    meter_update(*meter);
    return MPI_SUCCESS;
}

static int act_on_one(MPI_T_pvar_session session, MPI_T_pvar_handle handle, enum action action)
{
    struct meter *meter;

    TRY(arg_meter(session, handle, &meter));
    if (action == ACTION_FREE) {
        table_remove(&meters, (uint32_t)TOOL_NUMBER(handle));
        free(meter);
    } else if (action == ACTION_RESET) {
        meter->value = 0;
    } else {
        meter->started = action == ACTION_START;
    }
    return MPI_SUCCESS;
}

static int act(MPI_T_pvar_session session, MPI_T_pvar_handle handle, enum action action)
{
    if (handle != MPI_T_PVAR_ALL_HANDLES)
        return act_on_one(session, handle, action);
    for (uint32_t id = 0; id < meters.size; id++)
        act_on_one(session, TOOL_HANDLE(MPI_T_pvar_handle, id), action);
    return arg_tool_session(session);
}

int api_t_pvar_get_num(int *num)
{
    return tool_answer(num, COUNT_OF(counters));
}

int api_t_pvar_get_index(const char *name, int var_class, int *index)
{
    return tool_find(name, var_class == MPI_T_PVAR_CLASS_COUNTER ? COUNT_OF(counters) : 0, counter_name, index);
}

int api_t_pvar_get_info(int index, char *name, int *name_len, int *verbosity, int *var_class, MPI_Datatype *datatype,
                        MPI_T_enum *enumtype, char *desc, int *desc_len, int *bind, int *readonly, int *continuous,
                        int *atomic)
{
    TRY(tool_index(index, COUNT_OF(counters)));
    tool_give_text(counters[index].name, name, name_len);
    tool_give_text(counters[index].description, desc, desc_len);
    TOOL_GIVE(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    TOOL_GIVE(var_class, MPI_T_PVAR_CLASS_COUNTER);
    TOOL_GIVE(datatype, MPI_UNSIGNED_LONG_LONG);
    TOOL_GIVE(enumtype, MPI_T_ENUM_NULL);
    TOOL_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    TOOL_GIVE(readonly, false);
    TOOL_GIVE(continuous, false);
    TOOL_GIVE(atomic, true);
    return MPI_SUCCESS;
}

int api_t_pvar_session_create(MPI_T_pvar_session *session)
{
    if (!session)
        return MPI_T_ERR_INVALID;
    *session = TOOL_HANDLE(MPI_T_pvar_session, table_add(&sessions, &sessions));
    return MPI_SUCCESS;
}

int api_t_pvar_session_free(MPI_T_pvar_session *session)
{
    if (!session)
        return MPI_T_ERR_INVALID;
    TRY(act(*session, MPI_T_PVAR_ALL_HANDLES, ACTION_FREE));
    table_remove(&sessions, (uint32_t)TOOL_NUMBER(*session));
    *session = MPI_T_PVAR_SESSION_NULL;
    return MPI_SUCCESS;
}

int api_t_pvar_handle_alloc(MPI_T_pvar_session session, int index, void *object, MPI_T_pvar_handle *handle, int *count)
{
    (void)object;
    TRY(arg_tool_session(session));
    TRY(tool_index(index, COUNT_OF(counters)));
    if (!handle || !count)
        return MPI_T_ERR_INVALID;

    struct meter *meter = memory_copy(&(struct meter){.counter = &counters[index], .session = session}, sizeof *meter);

    *handle = TOOL_HANDLE(MPI_T_pvar_handle, table_add(&meters, meter));
    return tool_answer(count, 1);
}

int api_t_pvar_handle_free(MPI_T_pvar_session session, MPI_T_pvar_handle *handle)
{
    if (!handle)
        return MPI_T_ERR_INVALID;
    TRY(act_on_one(session, *handle, ACTION_FREE));
    *handle = MPI_T_PVAR_HANDLE_NULL;
    return MPI_SUCCESS;
}

int api_t_pvar_start(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, ACTION_START);
}

int api_t_pvar_stop(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, ACTION_STOP);
}

int api_t_pvar_reset(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    return act(session, handle, ACTION_RESET);
}

/* Reads the value, then replaces it, as far as there are places to do so. */
static int exchange(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *old, const void *new)
{
    struct meter *meter;

    TRY(arg_meter(session, handle, &meter));
    if (old)
        memcpy(old, &meter->value, sizeof meter->value);
    if (new)
        memcpy(&meter->value, new, sizeof meter->value);
    return old || new ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int api_t_pvar_read(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buffer)
{
    return exchange(session, handle, buffer, NULL);
}

int api_t_pvar_write(MPI_T_pvar_session session, MPI_T_pvar_handle handle, const void *buffer)
{
    return exchange(session, handle, NULL, buffer);
}

int api_t_pvar_readreset(MPI_T_pvar_session session, MPI_T_pvar_handle handle, void *buffer)
{
    return exchange(session, handle, buffer, buffer ? &(uint64_t){0} : NULL);
}

void tool_variables_close(void)
{
    for (uint32_t id = 0; id < sessions.size; id++)
        api_t_pvar_session_free(&(MPI_T_pvar_session){TOOL_HANDLE(MPI_T_pvar_session, id)});
}
