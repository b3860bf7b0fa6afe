/* Attributes: values that a user hangs on an object, under keys that say how to copy and delete them.
 *
 * An object keeps a list, newest first. A callback may call MPI, also on that very list, and other threads run
 * meanwhile, so nothing here keeps its place in a list across one: it looks again. The object itself must outlast
 * the callback. */
#include "api/attribute.h"

#include "api/args.h"
#include "api/language.h"
#include "api/window.h"
#include "base/memory.h"
#include "boot/boot.h"
#include "p2p/protocol/matcher.h"

/* A key's number is its id plus this, which puts it above the predefined keys of one ABI and below the other's. */
enum { KEYVAL_FIRST = 1 << 16 };

enum owner_kind { OWNER_COMM, OWNER_TYPE, OWNER_WINDOW };

/* Callbacks differ only in the type of their handle, and are kept under this one. */
typedef void callback(void);

struct keyval {
    struct object object; /* each attribute holds a reference, so a freed key lasts as long as they do */
    enum owner_kind kind;
    callback *copy, *discard;
    void *extra_state;
    enum language language; /* of the callbacks */
};

struct attribute {
    struct attribute *next;
    struct keyval *keyval;
    struct attribute_value value;
    bool dying; /* its delete callback is running, and that callback's caller will free it */
};

struct owner {
    enum owner_kind kind;
    uint32_t id;
    struct attribute **list;
};

static struct table keyval_table;

static struct owner owner_comm(struct comm *comm)
{
    return (struct owner){OWNER_COMM, comm->team.object.id, &comm->attributes};
}

static struct owner owner_type(struct datatype *type)
{
    return (struct owner){OWNER_TYPE, type->object.id, &type->attributes};
}

static struct owner owner_window(struct window *window)
{
    return (struct owner){OWNER_WINDOW, window->object.id, &window->comm->attributes};
}

static int keyval_number(const struct keyval *keyval)
{
    return KEYVAL_FIRST + (int)keyval->object.id;
}

static struct keyval *keyval_retain(struct keyval *keyval)
{
    keyval->object.references++;
    return keyval;
}

static void keyval_release(struct keyval *keyval)
{
    if (--keyval->object.references)
        return;
    table_remove(&keyval_table, keyval->object.id);
    free(keyval);
}

static int keyval_fortran_owner(const struct keyval *keyval, uint32_t owner)
{
    if (keyval->kind == OWNER_COMM)
        return api_comm_toint(abi_comm_handle(owner));
    if (keyval->kind == OWNER_WINDOW)
        return api_win_toint(abi_win_handle(owner));
    return api_type_toint(abi_datatype_handle(owner));
}

/* These two return the callback's own code. */
static int keyval_call_copy(const struct keyval *keyval, uint32_t owner, void *value, void **copy, int *granted)
{
    int number = keyval_number(keyval), code;

    if (!keyval->copy || keyval->copy == (callback *)MPI_COMM_DUP_FN || keyval->copy == (callback *)MPI_TYPE_DUP_FN) {
        *copy = value;
        *granted = keyval->copy != NULL;
        return MPI_SUCCESS;
    }
    engine_unlock();
    if (keyval->language != LANGUAGE_C)
        code = fortran_call_copy(keyval->copy, keyval->language, keyval_fortran_owner(keyval, owner), number,
                                 keyval->extra_state, value, copy, granted);
    else if (keyval->kind == OWNER_COMM)
        code = ((MPI_Comm_copy_attr_function *)keyval->copy)(abi_comm_handle(owner), number, keyval->extra_state, value,
                                                             copy, granted);
    else
        code = ((MPI_Type_copy_attr_function *)keyval->copy)(abi_datatype_handle(owner), number, keyval->extra_state,
                                                             value, copy, granted);
    lock_enter();
    return code;
}

static int keyval_call_delete(const struct keyval *keyval, uint32_t owner, void *value)
{
    int number = keyval_number(keyval), code;

    if (!keyval->discard)
        return MPI_SUCCESS;
    engine_unlock();
    if (keyval->language != LANGUAGE_C)
        code = fortran_call_delete(keyval->discard, keyval->language, keyval_fortran_owner(keyval, owner), number,
                                   value, keyval->extra_state);
    else if (keyval->kind == OWNER_COMM)
        code = ((MPI_Comm_delete_attr_function *)keyval->discard)(abi_comm_handle(owner), number, value,
                                                                  keyval->extra_state);
    else if (keyval->kind == OWNER_WINDOW)
        code = ((MPI_Win_delete_attr_function *)keyval->discard)(abi_win_handle(owner), number, value,
                                                                 keyval->extra_state);
    else
        code = ((MPI_Type_delete_attr_function *)keyval->discard)(abi_datatype_handle(owner), number, value,
                                                                  keyval->extra_state);
    lock_enter();
    return code;
}

static struct attribute *attribute_find(struct owner owner, const struct keyval *keyval)
{
    struct attribute *attribute = *owner.list;

    while (attribute && attribute->keyval != keyval)
        attribute = attribute->next;
    return attribute;
}

static void attribute_add(struct owner owner, struct keyval *keyval, struct attribute_value value)
{
    struct attribute *attribute = NEW(struct attribute);

    *attribute = (struct attribute){.next = *owner.list, .keyval = keyval_retain(keyval), .value = value};
    *owner.list = attribute;
}

static void attribute_remove(struct owner owner, struct attribute *attribute)
{
    for (struct attribute **link = owner.list; *link; link = &(*link)->next)
        if (*link == attribute) {
            *link = attribute->next;
            break;
        }
    if (attribute->dying)
        return;
    keyval_release(attribute->keyval);
    free(attribute);
}

/* The callback still finds its attribute, and runs once even if it deletes that again. If it fails the attribute
 * stays, unless `regardless`. Returns the callback's code. */
static int attribute_delete(struct owner owner, struct attribute *attribute, bool regardless)
{
    int code = MPI_SUCCESS;

    if (!attribute->dying) {
        attribute->dying = true;
        code = keyval_call_delete(attribute->keyval, owner.id,
                                  attribute_value_in(attribute->keyval->language, &attribute->value));
        attribute->dying = false;
    }
    if (code == MPI_SUCCESS || regardless || attribute_find(owner, attribute->keyval) != attribute)
        attribute_remove(owner, attribute);
    return code;
}

static int attributes_delete(struct owner owner)
{
    while (*owner.list)
        TRY(api_user_error(attribute_delete(owner, *owner.list, false)));
    return OK;
}

/* A callback that hands back what it was given copies the attribute as it is, in whichever language it was set. */
static int attribute_copy(struct attribute *attribute, uint32_t from, struct owner to)
{
    struct keyval *keyval = attribute->keyval;
    struct attribute_value original = attribute->value;
    void *value = attribute_value_in(keyval->language, &attribute->value), *copy = NULL;
    int granted = false, code = keyval_call_copy(keyval, from, value, &copy, &granted);

    if (granted && code == MPI_SUCCESS)
        attribute_add(to, keyval, copy == value ? original : attribute_value_from(keyval->language, copy));
    return code;
}

/* Copies the keys that were set when it began, oldest first, so that the copy's list is in the same order. */
static int attributes_copy(struct owner from, struct owner to)
{
    struct keyval **keyvals = NULL;
    int count = 0, code = MPI_SUCCESS;

    for (struct attribute *attribute = *from.list; attribute; attribute = attribute->next) {
        keyvals = memory_resize(keyvals, count + 1, sizeof(struct keyval *));
        keyvals[count++] = keyval_retain(attribute->keyval);
    }
    while (count--) {
        struct attribute *attribute = attribute_find(from, keyvals[count]);

        if (attribute && code == MPI_SUCCESS)
            code = attribute_copy(attribute, from.id, to);
        keyval_release(keyvals[count]);
    }
    free(keyvals);
    while (code != MPI_SUCCESS && *to.list)
        attribute_delete(to, *to.list, true);
    return api_user_error(code);
}

int attributes_copy_comm(struct comm *from, struct comm *to)
{
    return attributes_copy(owner_comm(from), owner_comm(to));
}

int attributes_copy_type(struct datatype *from, struct datatype *to)
{
    return attributes_copy(owner_type(from), owner_type(to));
}

int attributes_delete_comm(struct comm *comm)
{
    return attributes_delete(owner_comm(comm));
}

int attributes_delete_type(struct datatype *type)
{
    return attributes_delete(owner_type(type));
}

int attributes_delete_window(struct window *window)
{
    return attributes_delete(owner_window(window));
}

int attributes_at_finalize(void)
{
    TRY(attributes_delete_comm(comm_self));
    return attributes_delete_comm(comm_world);
}

/* A freed key is still good while attributes use it, since that is how the standard lets a user delete them. */
static int arg_keyval(enum owner_kind kind, int number, struct keyval **keyval)
{
    *keyval = table_find(&keyval_table, (uintptr_t)number - KEYVAL_FIRST);
    if (*keyval && (*keyval)->kind == kind)
        return OK;
    return FAIL(ERR_KEYVAL,
                "%d is not a key that this program may change on such an object. Use one from MPI_%s_create_keyval.",
                number,
                kind == OWNER_COMM   ? "Comm"
                : kind == OWNER_TYPE ? "Type"
                                     : "Win");
}

static int keyval_create(enum owner_kind kind, callback *copy, callback *discard, int *number, void *extra_state)
{

    struct keyval *keyval = NEW(struct keyval);

    *keyval = (struct keyval){{.id = table_add(&keyval_table, keyval), .references = 1, .handles = 1},
                              kind,
                              copy,
                              discard,
                              extra_state,
                              language_take((uintptr_t)copy)};
    *number = keyval_number(keyval);
    return OK;
}

static int keyval_free(enum owner_kind kind, int *number)
{
    struct keyval *keyval;

    TRY(arg_keyval(kind, *number, &keyval));
    /* Delete callbacks free their own key, once for each attribute. */
    if (keyval->object.handles) {
        keyval->object.handles = 0;
        keyval_release(keyval);
    }
    *number = MPI_KEYVAL_INVALID;
    return OK;
}

static int owner_set(struct owner owner, int number, void *word)
{
    struct attribute_value value = attribute_value_from(language_take((uintptr_t)word), word);
    struct keyval *keyval;
    struct attribute *old;
    int code = MPI_SUCCESS;

    TRY(arg_keyval(owner.kind, number, &keyval));
    keyval_retain(keyval);
    while (code == MPI_SUCCESS && (old = attribute_find(owner, keyval)))
        code = attribute_delete(owner, old, false);
    if (code == MPI_SUCCESS)
        attribute_add(owner, keyval, value);
    keyval_release(keyval);
    return api_user_error(code);
}

static int owner_unset(struct owner owner, int number)
{
    struct keyval *keyval;

    TRY(arg_keyval(owner.kind, number, &keyval));

    struct attribute *attribute = attribute_find(owner, keyval);

    return attribute ? api_user_error(attribute_delete(owner, attribute, false)) : OK;
}

/* Every communicator has the predefined attributes, as libraries ask their own duplicate for them. False if the key
 * is not predefined; `*value` is NULL if it is, but the launcher did not say. */
static bool predefined_find(int number, const int **value)
{
    static const int host = MPI_PROC_NULL, io = MPI_ANY_SOURCE, truth[] = {false, true};
    static int last_used_code;

    switch (number) {
    case MPI_TAG_UB:
        *value = &matcher.largest_tag;
        return true;
    case MPI_HOST:
        *value = &host;
        return true;
    case MPI_IO:
        *value = &io;
        return true;
    case MPI_WTIME_IS_GLOBAL:
        *value = &truth[job.node_count == 1];
        return true;
    case MPI_APPNUM:
        *value = job.program < 0 ? NULL : &job.program;
        return true;
    case MPI_UNIVERSE_SIZE:
        *value = job.universe_size < 0 ? NULL : &job.universe_size;
        return true;
    case MPI_LASTUSEDCODE:
        if (last_used_code != api_last_used_code()) /* another thread may be reading it */
            last_used_code = api_last_used_code();
        *value = &last_used_code;
        return true;
    default:
        return false;
    }
}

static int owner_get(struct owner owner, int number, void **value, int *flag)
{
    const int *predefined;
    struct keyval *keyval;

    TRY(arg_pointer(value, "attribute_val"));
    if (owner.kind == OWNER_COMM && predefined_find(number, &predefined)) {
        *flag = predefined != NULL;
        if (predefined)
            *value = (void *)predefined;
        return OK;
    }
    *flag = owner.kind == OWNER_WINDOW && window_attribute(table_find(&window_table, owner.id), number, value);
    if (*flag)
        return OK;
    TRY(arg_keyval(owner.kind, number, &keyval));

    struct attribute *attribute = attribute_find(owner, keyval);

    *flag = attribute != NULL;
    if (attribute)
        *value = attribute_value_in(language_take((uintptr_t)value), &attribute->value);
    return OK;
}

int api_comm_create_keyval(MPI_Comm_copy_attr_function *copy, MPI_Comm_delete_attr_function *discard, int *keyval,
                           void *extra_state)
{
    return keyval_create(OWNER_COMM, (callback *)copy, (callback *)discard, keyval, extra_state);
}

int api_type_create_keyval(MPI_Type_copy_attr_function *copy, MPI_Type_delete_attr_function *discard, int *keyval,
                           void *extra_state)
{
    return keyval_create(OWNER_TYPE, (callback *)copy, (callback *)discard, keyval, extra_state);
}

int api_comm_free_keyval(int *keyval)
{
    return keyval_free(OWNER_COMM, keyval);
}

int api_type_free_keyval(int *keyval)
{
    return keyval_free(OWNER_TYPE, keyval);
}

int api_comm_set_attr(struct comm *comm, int keyval, void *value)
{
    return owner_set(owner_comm(comm), keyval, value);
}

int api_type_set_attr(struct datatype *type, int keyval, void *value)
{
    return owner_set(owner_type(type), keyval, value);
}

int api_comm_get_attr(struct comm *comm, int keyval, void *value, int *flag)
{
    return owner_get(owner_comm(comm), keyval, value, flag);
}

int api_type_get_attr(struct datatype *type, int keyval, void *value, int *flag)
{
    return owner_get(owner_type(type), keyval, value, flag);
}

int api_comm_delete_attr(struct comm *comm, int keyval)
{
    return owner_unset(owner_comm(comm), keyval);
}

int api_type_delete_attr(struct datatype *type, int keyval)
{
    return owner_unset(owner_type(type), keyval);
}

/* A window is never duplicated, so its keys have no use for a copy callback. */
int api_win_create_keyval(MPI_Win_copy_attr_function *copy, MPI_Win_delete_attr_function *discard, int *keyval,
                          void *extra_state)
{
    return keyval_create(OWNER_WINDOW, (callback *)copy, (callback *)discard, keyval, extra_state);
}

int api_win_free_keyval(int *keyval)
{
    return keyval_free(OWNER_WINDOW, keyval);
}

int api_win_set_attr(struct window *window, int keyval, void *value)
{
    return owner_set(owner_window(window), keyval, value);
}

int api_win_get_attr(struct window *window, int keyval, void *value, int *flag)
{
    return owner_get(owner_window(window), keyval, value, flag);
}

int api_win_delete_attr(struct window *window, int keyval)
{
    return owner_unset(owner_window(window), keyval);
}
