/* The events of p2p/core/events.h, as tools see them. One thread at a time delivers them, in order, and only where the
 * application could have called MPI itself; so a callback need meet no requirement of safety. */
#include "api/tool.h"
#include "base/clock.h"
#include "base/memory.h"
#include "p2p/core/events.h"

static const struct {
    const char *name;
    int count;
    const char *elements, *description;
} kinds[EVENT_KINDS] = {
    {"unexpected_message", 3, "source, tag, bytes", "A message of the program's arrived before its receive."},
    {"connection_opened", 2, "process, on_other_node", "This process first sent to, or heard from, another."},
    {"sender_throttled", 2, "process, bytes_held",
     "Unexpected messages passed GODWIT_UNEXPECTED_LIMIT, so a process was told to send only envelopes."},
};

/* From the least demanding. */
static const MPI_T_cb_safety safeties[] = {MPI_T_CB_REQUIRE_NONE, MPI_T_CB_REQUIRE_MPI_RESTRICTED,
                                           MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_T_CB_REQUIRE_ASYNC_SIGNAL_SAFE};

struct callback {
    MPI_T_event_cb_function *function;
    void *data;
};

struct registration {
    enum event_kind kind;
    uint64_t since, dropped; /* the serial of its first event, and how many drops it knows of */
    struct callback callbacks[COUNT_OF(safeties)];
    MPI_T_event_dropped_cb_function *on_drop;
    bool freed; /* it goes when no callback can be running */
    MPI_T_event_free_cb_function *on_free;
    void *free_data;
};

static struct table registrations;
static bool delivering;
static const struct event *instance; /* the one whose callbacks are running */

/* ---- delivery ---- */

/* With no event, it only tells of drops. */
static void notify(uint32_t id, const struct event *event)
{
    struct registration *registration = registrations.items[id];
    MPI_T_event_registration handle = TOOL_HANDLE(MPI_T_event_registration, id);
    struct callback callback = {0};

    if (!registration || registration->freed)
        return;
    if (event && (registration->kind != event->kind || event->serial < registration->since))
        return;
    for (size_t i = 0; i < COUNT_OF(safeties) && !callback.function; i++)
        callback = registration->callbacks[i];

    MPI_T_event_dropped_cb_function *on_drop = registration->on_drop;
    MPI_Count dropped = (MPI_Count)(events.dropped[registration->kind] - registration->dropped);

    if (!event && !dropped)
        return;
    registration->dropped = events.dropped[registration->kind];
    engine_unlock();
    if (dropped && on_drop)
        on_drop(dropped, handle, 0, MPI_T_CB_REQUIRE_NONE, callback.data);
    if (event && callback.function)
        callback.function((MPI_T_event_instance)event, handle, MPI_T_CB_REQUIRE_NONE, callback.data);
    lock_enter();
}

/* False if no registration was waiting to go. */
static bool remove_one_freed(void)
{
    for (uint32_t id = 0; id < registrations.size; id++) {
        struct registration *registration = registrations.items[id];

        if (!registration || !registration->freed)
            continue;
        engine_unlock();
        if (registration->on_free)
            registration->on_free(TOOL_HANDLE(MPI_T_event_registration, id), MPI_T_CB_REQUIRE_NONE,
                                  registration->free_data);
        lock_enter();
        table_remove(&registrations, id);
        free(registration);
        return true;
    }
    return false;
}

static void deliver(void)
{
    if (delivering)
        return;
    delivering = true;
    for (struct event *event; (event = event_take()) || remove_one_freed(); free(event)) {
        instance = event;
        for (uint32_t id = 0; event && id < registrations.size; id++)
            notify(id, event);
        instance = NULL;
        /* No later event of a dropped one's kind need ever come. */
        for (uint32_t id = 0; list_empty(&events.backlog) && id < registrations.size; id++)
            notify(id, NULL);
    }
    delivering = false;
}

/* ---- kinds, and the one source ---- */

static const char *kind_name(int index)
{
    return kinds[index].name;
}

int api_t_event_get_num(int *num)
{
    return tool_answer(num, EVENT_KINDS);
}

int api_t_event_get_index(const char *name, int *index)
{
    return tool_find(name, EVENT_KINDS, kind_name, index);
}

int api_t_event_get_info(int index, char *name, int *name_len, int *verbosity, MPI_Datatype datatypes[],
                         MPI_Aint displacements[], int *num_elements, MPI_T_enum *enumtype, MPI_Info *info, char *desc,
                         int *desc_len, int *bind)
{
    TRY(tool_index(index, EVENT_KINDS));
    for (int i = 0; num_elements && i < MIN(*num_elements, kinds[index].count); i++) {
        if (datatypes)
            datatypes[i] = MPI_COUNT;
        if (displacements)
            displacements[i] = i * (MPI_Aint)sizeof(MPI_Count);
    }
    tool_give_text(kinds[index].name, name, name_len);
    tool_give_text(kinds[index].description, desc, desc_len);
    tool_give_info(info);
    TOOL_GIVE(verbosity, MPI_T_VERBOSITY_TUNER_BASIC);
    TOOL_GIVE(num_elements, kinds[index].count);
    TOOL_GIVE(enumtype, tool_enum(kinds[index].name, kinds[index].elements));
    TOOL_GIVE(bind, MPI_T_BIND_NO_OBJECT);
    return MPI_SUCCESS;
}

int api_t_source_get_num(int *num)
{
    return tool_answer(num, 1);
}

int api_t_source_get_info(int index, char *name, int *name_len, char *desc, int *desc_len, MPI_T_source_order *ordering,
                          MPI_Count *ticks_per_second, MPI_Count *max_ticks, MPI_Info *info)
{
    TRY(tool_index(index, 1));
    tool_give_text("engine", name, name_len);
    tool_give_text("This process's message engine, timed by the clock of MPI_Wtime.", desc, desc_len);
    tool_give_info(info);
    TOOL_GIVE(ordering, MPI_T_SOURCE_ORDERED);
    TOOL_GIVE(ticks_per_second, SECOND);
    TOOL_GIVE(max_ticks, INT64_MAX);
    return MPI_SUCCESS;
}

int api_t_source_get_timestamp(int index, MPI_Count *timestamp)
{
    TRY(tool_index(index, 1));
    TOOL_GIVE(timestamp, clock_now());
    return timestamp ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

/* ---- registrations. None takes any hint. ---- */

static int arg_registration(MPI_T_event_registration handle, struct registration **registration)
{
    *registration = table_find(&registrations, TOOL_NUMBER(handle));
    return *registration && !(*registration)->freed ? MPI_SUCCESS : MPI_T_ERR_INVALID_HANDLE;
}

static int arg_hints(MPI_Info info)
{
    struct info *hints;

    return arg_info(info, &hints) ? MPI_T_ERR_INVALID : MPI_SUCCESS;
}

static int arg_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, struct callback **callback)
{
    struct registration *registration;

    TRY(arg_registration(handle, &registration));
    for (size_t i = 0; i < COUNT_OF(safeties); i++) {
        *callback = &registration->callbacks[i];
        if (safeties[i] == safety)
            return MPI_SUCCESS;
    }
    return MPI_T_ERR_INVALID;
}

int api_t_event_handle_alloc(int index, void *object, MPI_Info info, MPI_T_event_registration *handle)
{
    (void)object;
    TRY(tool_index(index, EVENT_KINDS));
    TRY(arg_hints(info));
    if (!handle)
        return MPI_T_ERR_INVALID;

    struct registration made = {.kind = index, .since = events.recorded, .dropped = events.dropped[index]};

    *handle = TOOL_HANDLE(MPI_T_event_registration, table_add(&registrations, memory_copy(&made, sizeof made)));
    events.deliver = deliver;
    events.listeners[index]++;
    return MPI_SUCCESS;
}

int api_t_event_handle_free(MPI_T_event_registration handle, void *user_data, MPI_T_event_free_cb_function *function)
{
    struct registration *registration;

    /* It is owed the events that have happened so far. */
    deliver();
    TRY(arg_registration(handle, &registration));
    registration->freed = true;
    registration->on_free = function;
    registration->free_data = user_data;
    events.listeners[registration->kind]--;
    deliver();
    return MPI_SUCCESS;
}

void tool_events_close(void)
{
    for (uint32_t id = 0; id < registrations.size; id++)
        api_t_event_handle_free(TOOL_HANDLE(MPI_T_event_registration, id), NULL, NULL);
}

int api_t_event_handle_set_info(MPI_T_event_registration handle, MPI_Info info)
{
    return api_t_event_callback_set_info(handle, MPI_T_CB_REQUIRE_NONE, info);
}

int api_t_event_handle_get_info(MPI_T_event_registration handle, MPI_Info *info_used)
{
    return api_t_event_callback_get_info(handle, MPI_T_CB_REQUIRE_NONE, info_used);
}

int api_t_event_register_callback(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info,
                                  void *user_data, MPI_T_event_cb_function *function)
{
    struct callback *callback;

    TRY(arg_callback(handle, safety, &callback));
    TRY(arg_hints(info));
    *callback = (struct callback){function, user_data};
    return MPI_SUCCESS;
}

int api_t_event_callback_set_info(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info info)
{
    struct callback *callback;

    TRY(arg_callback(handle, safety, &callback));
    return arg_hints(info);
}

int api_t_event_callback_get_info(MPI_T_event_registration handle, MPI_T_cb_safety safety, MPI_Info *info_used)
{
    struct callback *callback;

    TRY(arg_callback(handle, safety, &callback));
    tool_give_info(info_used);
    return info_used ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int api_t_event_set_dropped_handler(MPI_T_event_registration handle, MPI_T_event_dropped_cb_function *function)
{
    struct registration *registration;

    TRY(arg_registration(handle, &registration));
    registration->on_drop = function;
    return MPI_SUCCESS;
}

/* ---- instances ---- */

static int arg_instance(MPI_T_event_instance handle, const void *result)
{
    if (!instance || (const struct event *)handle != instance)
        return MPI_T_ERR_INVALID_HANDLE;
    return result ? MPI_SUCCESS : MPI_T_ERR_INVALID;
}

int api_t_event_read(MPI_T_event_instance handle, int element_index, void *buffer)
{
    TRY(arg_instance(handle, buffer));
    TRY(tool_index(element_index, kinds[instance->kind].count));
    memcpy(buffer, &instance->values[element_index], sizeof *instance->values);
    return MPI_SUCCESS;
}

int api_t_event_copy(MPI_T_event_instance handle, void *buffer)
{
    TRY(arg_instance(handle, buffer));
    memcpy(buffer, instance->values, (size_t)kinds[instance->kind].count * sizeof *instance->values);
    return MPI_SUCCESS;
}

int api_t_event_get_timestamp(MPI_T_event_instance handle, MPI_Count *timestamp)
{
    TRY(arg_instance(handle, timestamp));
    *timestamp = instance->time;
    return MPI_SUCCESS;
}

int api_t_event_get_source(MPI_T_event_instance handle, int *source_index)
{
    TRY(arg_instance(handle, source_index));
    return tool_answer(source_index, 0);
}
