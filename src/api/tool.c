/* The tool interface's life, its enumerations and its categories. */
#include "api/tool.h"

#include "api/entry.h"
#include "base/memory.h"
#include "base/settings.h"

int tool_openings;

void tool_give_text(const char *text, char *buffer, int *length)
{
    if (length)
        *length = 1 + (buffer && *length > 0 ? api_copy_text(buffer, (size_t)*length, text) : (int)strlen(text));
}

void tool_give_info(MPI_Info *info)
{
    if (info)
        api_info_create(info);
}

int tool_find(const char *name, int count, const char *(*name_of)(int index), int *index)
{
    if (!name || !index)
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < count; i++)
        if (strcmp(name, name_of(i)) == 0)
            return tool_answer(index, i);
    return MPI_T_ERR_INVALID_NAME;
}

/* ---- enumerations ---- */

struct enumeration {
    const char *name, *items;
};

static struct table enumerations;

MPI_T_enum tool_enum(const char *name, const char *items)
{
    for (uint32_t id = 0; id < enumerations.size; id++)
        if (((struct enumeration *)enumerations.items[id])->name == name)
            return TOOL_HANDLE(MPI_T_enum, id);

    struct enumeration *made = memory_copy(&(struct enumeration){name, items}, sizeof *made);

    return TOOL_HANDLE(MPI_T_enum, table_add(&enumerations, made));
}

int api_t_enum_get_info(MPI_T_enum handle, int *num, char *name, int *name_len)
{
    const struct enumeration *enumeration = table_find(&enumerations, TOOL_NUMBER(handle));
    char item[CHOICE_LIMIT];
    int count = 0;

    if (!enumeration)
        return MPI_T_ERR_INVALID_HANDLE;
    while (choice_name(enumeration->items, count, item))
        count++;
    TOOL_GIVE(num, count);
    tool_give_text(enumeration->name, name, name_len);
    return MPI_SUCCESS;
}

int api_t_enum_get_item(MPI_T_enum handle, int index, int *value, char *name, int *name_len)
{
    const struct enumeration *enumeration = table_find(&enumerations, TOOL_NUMBER(handle));
    char item[CHOICE_LIMIT];

    if (!enumeration)
        return MPI_T_ERR_INVALID_HANDLE;
    if (!choice_name(enumeration->items, index, item))
        return MPI_T_ERR_INVALID_INDEX;
    TOOL_GIVE(value, index);
    tool_give_text(item, name, name_len);
    return MPI_SUCCESS;
}

/* ---- categories ---- */

/* Each category holds all that there is of one sort of member; the first holds the other categories. */
enum sort { SORT_CATEGORY, SORT_CONTROL, SORT_PERFORMANCE, SORT_EVENT, SORTS };

static const struct {
    const char *name, *description;
} categories[SORTS] = {
    {"godwit", "All that Godwit shows to tools."},
    {"settings", "The GODWIT_ settings. They can be written until MPI is first opened."},
    {"counters", "What this process has done, as GODWIT_STATS reports it."},
    {"events", "Costly things that happen to this process's messages."},
};

static int count_members(int category, enum sort sort)
{
    static int (*const count_all[SORTS])(int *) = {api_t_category_get_num, api_t_cvar_get_num, api_t_pvar_get_num,
                                                   api_t_event_get_num};
    int count;

    count_all[sort](&count);
    return category == (int)sort ? count - (sort == SORT_CATEGORY) : 0;
}

static int list_members(int category, enum sort sort, int length, int indices[])
{
    TRY(tool_index(category, SORTS));

    int count = MIN(length, count_members(category, sort));

    if (length < 0 || (count && !indices))
        return MPI_T_ERR_INVALID;
    for (int i = 0; i < count; i++)
        indices[i] = i + (sort == SORT_CATEGORY);
    return MPI_SUCCESS;
}

static const char *category_name(int index)
{
    return categories[index].name;
}

int api_t_category_get_num(int *num)
{
    return tool_answer(num, SORTS);
}

int api_t_category_get_index(const char *name, int *index)
{
    return tool_find(name, SORTS, category_name, index);
}

int api_t_category_get_info(int index, char *name, int *name_len, char *desc, int *desc_len, int *num_cvars,
                            int *num_pvars, int *num_categories)
{
    TRY(tool_index(index, SORTS));
    tool_give_text(categories[index].name, name, name_len);
    tool_give_text(categories[index].description, desc, desc_len);
    TOOL_GIVE(num_cvars, count_members(index, SORT_CONTROL));
    TOOL_GIVE(num_pvars, count_members(index, SORT_PERFORMANCE));
    TOOL_GIVE(num_categories, count_members(index, SORT_CATEGORY));
    return MPI_SUCCESS;
}

int api_t_category_get_num_events(int index, int *num_events)
{
    TRY(tool_index(index, SORTS));
    return tool_answer(num_events, count_members(index, SORT_EVENT));
}

int api_t_category_get_categories(int index, int length, int indices[])
{
    return list_members(index, SORT_CATEGORY, length, indices);
}

int api_t_category_get_cvars(int index, int length, int indices[])
{
    return list_members(index, SORT_CONTROL, length, indices);
}

int api_t_category_get_pvars(int index, int length, int indices[])
{
    return list_members(index, SORT_PERFORMANCE, length, indices);
}

int api_t_category_get_events(int index, int length, int indices[])
{
    return list_members(index, SORT_EVENT, length, indices);
}

/* The categories never change. */
int api_t_category_changed(int *update_number)
{
    return tool_answer(update_number, 0);
}

/* ---- life ---- */

int api_t_init_thread(int required, int *provided)
{
    TRY(tool_answer(provided, required));
    if (api_phase == API_UNOPENED && settings_load()) {
        error_report("MPI_T_init_thread: %s", error_explanation());
        return MPI_T_ERR_CANNOT_INIT;
    }
    tool_openings++;
    return MPI_SUCCESS;
}

int api_t_finalize(void)
{
    /* The last events' callbacks still need the interface. */
    if (tool_openings == 1)
        tool_events_close();
    if (!--tool_openings)
        tool_variables_close();
    return MPI_SUCCESS;
}
