/* The tool interface, before, during and after MPI.
 * run: 2 +threads
 * abis: all
 */
#include "outside.h"

#define SUCCEEDS(call) CHECK_EQUAL(call, MPI_SUCCESS)

enum { BACKLOG = 1 << 16, INFOS = 4 };

static MPI_T_cvar_handle control(const char *name)
{
    MPI_T_cvar_handle handle;
    int index, count;

    SUCCEEDS(MPI_T_cvar_get_index(name, &index));
    SUCCEEDS(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static void check_item(MPI_T_enum enumeration, int index, const char *wanted)
{
    char name[32];
    int length = sizeof name, value;

    SUCCEEDS(MPI_T_enum_get_item(enumeration, index, &value, name, &length));
    CHECK(value == index && !strcmp(name, wanted) && length == (int)strlen(wanted) + 1);
}

static void test_descriptions(void)
{
    char name[7];
    int index, length = 0, count, bind;
    MPI_Datatype type;
    MPI_T_enum choices;

    CHECK_EQUAL(MPI_T_cvar_get_index("GODWIT_NOTHING", &index), MPI_T_ERR_INVALID_NAME);
    SUCCEEDS(MPI_T_cvar_get_index("GODWIT_PROGRESS", &index));
    SUCCEEDS(MPI_T_cvar_get_info(index, name, &length, NULL, &type, &choices, NULL, NULL, &bind, NULL));
    CHECK(length == sizeof "GODWIT_PROGRESS" && type == MPI_INT && bind == MPI_T_BIND_NO_OBJECT);
    length = sizeof name;
    SUCCEEDS(MPI_T_enum_get_info(choices, &count, name, &length));
    CHECK(count == 3 && length == sizeof name && !strcmp(name, "GODWIT"));
    check_item(choices, 1, "manual");
    CHECK_EQUAL(MPI_T_enum_get_item(choices, 3, NULL, NULL, NULL), MPI_T_ERR_INVALID_INDEX);
    CHECK_EQUAL(MPI_T_enum_get_info(MPI_T_ENUM_NULL, &count, NULL, NULL), MPI_T_ERR_INVALID_HANDLE);
}

/* Every variable and event is in one category, and every category but the root in another. */
static void test_categories(void)
{
    int (*const totals[])(int *) = {MPI_T_cvar_get_num, MPI_T_pvar_get_num, MPI_T_event_get_num,
                                    MPI_T_category_get_num};
    int (*const lists[])(int, int, int *) = {MPI_T_category_get_cvars, MPI_T_category_get_pvars,
                                             MPI_T_category_get_events, MPI_T_category_get_categories};
    int categories, root, total, counts[4], members[64], seen[4][64] = {0};

    SUCCEEDS(MPI_T_category_changed(&total));
    SUCCEEDS(MPI_T_category_get_num(&categories));
    SUCCEEDS(MPI_T_category_get_index("godwit", &root));
    seen[3][root]++;
    for (int category = 0; category < categories; category++) {
        SUCCEEDS(MPI_T_category_get_info(category, NULL, NULL, NULL, NULL, &counts[0], &counts[1], &counts[3]));
        SUCCEEDS(MPI_T_category_get_num_events(category, &counts[2]));
        for (int sort = 0; sort < 4; sort++) {
            SUCCEEDS(lists[sort](category, COUNT_OF(members), members));
            for (int i = 0; i < counts[sort]; i++)
                seen[sort][members[i]]++;
        }
    }
    for (int sort = 0; sort < 4; sort++) {
        SUCCEEDS(totals[sort](&total));
        for (int i = 0; i < COUNT_OF(members); i++)
            CHECK_EQUAL(seen[sort][i], i < total);
    }
    CHECK_EQUAL(MPI_T_category_get_cvars(categories, 1, members), MPI_T_ERR_INVALID_INDEX);
}

static void write_settings(void)
{
    char text[4096], transport[sizeof text];
    MPI_T_cvar_handle limit = control("GODWIT_EAGER_LIMIT");

    SUCCEEDS(MPI_T_cvar_write(limit, &(MPI_Count){100}));
    CHECK_EQUAL(MPI_T_cvar_write(limit, &(MPI_Count){1 << 30}), MPI_T_ERR_INVALID);
    SUCCEEDS(MPI_T_cvar_handle_free(&limit));
    CHECK_EQUAL(MPI_T_cvar_read(limit, text), MPI_T_ERR_INVALID_HANDLE);
    SUCCEEDS(MPI_T_cvar_write(control("GODWIT_HEADER_CACHE"), &(int){1}));
    CHECK_EQUAL(MPI_T_cvar_write(control("GODWIT_HEADER_CACHE"), &(int){2}), MPI_T_ERR_INVALID);
    SUCCEEDS(MPI_T_cvar_write(control("GODWIT_OFFLOAD_CPU"), &(MPI_Count){-1}));
    SUCCEEDS(MPI_T_cvar_write(control("GODWIT_ALGORITHMS"), "bcast:binomial"));
    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_TRANSPORT"), transport));
    CHECK_EQUAL(MPI_T_cvar_write(control("GODWIT_TRANSPORT"), "pigeon"), MPI_T_ERR_INVALID);
    SUCCEEDS(MPI_T_cvar_write(control("GODWIT_TRANSPORT"), "ofi, tcp, shm"));
    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_TRANSPORT"), text));
    CHECK(!strcmp(text, "shm,tcp,ofi"));
    SUCCEEDS(MPI_T_cvar_write(control("GODWIT_TRANSPORT"), transport));
}

static void check_settings(void)
{
    char text[4096];
    MPI_Count limit;
    int cache;

    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_EAGER_LIMIT"), &limit));
    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_HEADER_CACHE"), &cache));
    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_ALGORITHMS"), text));
    CHECK(limit == 100 && cache == 1 && !strcmp(text, "bcast:binomial"));
    CHECK_EQUAL(MPI_T_cvar_write(control("GODWIT_EAGER_LIMIT"), &limit), MPI_T_ERR_CVAR_SET_NEVER);
}

static void send_to_self(int messages)
{
    for (int i = 0; i < messages; i++) {
        MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
}

static MPI_T_pvar_handle meter(MPI_T_pvar_session session, const char *name)
{
    MPI_T_pvar_handle handle;
    MPI_Datatype type;
    int index, count;

    SUCCEEDS(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index));
    SUCCEEDS(MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL, NULL, NULL));
    SUCCEEDS(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    CHECK(type == MPI_UNSIGNED_LONG_LONG && count == 1);
    return handle;
}

static unsigned long long reading(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    unsigned long long value;

    SUCCEEDS(MPI_T_pvar_read(session, handle, &value));
    return value;
}

static void test_counters(void)
{
    MPI_T_pvar_session session, other;
    unsigned long long value;

    SUCCEEDS(MPI_T_pvar_session_create(&session));
    SUCCEEDS(MPI_T_pvar_session_create(&other));

    MPI_T_pvar_handle sent = meter(session, "messages_sent"), hits = meter(session, "header_cache_hits"),
                      idle = meter(other, "messages_sent");

    send_to_self(1);
    SUCCEEDS(MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES));
    send_to_self(3);
    SUCCEEDS(MPI_T_pvar_stop(session, sent));
    send_to_self(1);
    CHECK(reading(session, sent) == 3 && reading(session, hits) == 0 && reading(other, idle) == 0);
    SUCCEEDS(MPI_T_pvar_write(session, sent, &(unsigned long long){40}));
    SUCCEEDS(MPI_T_pvar_start(session, sent));
    send_to_self(2);
    SUCCEEDS(MPI_T_pvar_readreset(session, sent, &value));
    send_to_self(1);
    CHECK(value == 42 && reading(session, sent) == 1);
    SUCCEEDS(MPI_T_pvar_reset(session, sent));
    CHECK_EQUAL(reading(session, sent), 0);
    CHECK_EQUAL(MPI_T_pvar_read(other, sent, &value), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_pvar_read(session, MPI_T_PVAR_ALL_HANDLES, &value), MPI_T_ERR_INVALID_HANDLE);
    SUCCEEDS(MPI_T_pvar_handle_free(session, &sent));
    SUCCEEDS(MPI_T_pvar_session_free(&session));
    CHECK(sent == MPI_T_PVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_pvar_start(session, hits), MPI_T_ERR_INVALID_SESSION);
}

struct log {
    MPI_Count seen, dropped, freed, time, values[3];
};

static void on_event(MPI_T_event_instance event, MPI_T_event_registration registration, MPI_T_cb_safety safety,
                     void *data)
{
    struct log *log = data;
    MPI_Count time, second;
    int source;

    (void)registration, (void)safety;
    SUCCEEDS(MPI_T_event_copy(event, log->values));
    SUCCEEDS(MPI_T_event_read(event, 1, &second));
    SUCCEEDS(MPI_T_event_get_source(event, &source));
    SUCCEEDS(MPI_T_event_get_timestamp(event, &time));
    CHECK_EQUAL(MPI_T_event_read(event, 3, &second), MPI_T_ERR_INVALID_INDEX);
    CHECK(own_thread_id() == getpid() && second == log->values[1] && source == 0 && time >= log->time && !log->freed);
    log->time = time;
    log->seen++;
}

static void on_drop(MPI_Count count, MPI_T_event_registration registration, int source, MPI_T_cb_safety safety,
                    void *data)
{
    (void)registration, (void)source, (void)safety;
    ((struct log *)data)->dropped += count;
}

static void on_free(MPI_T_event_registration registration, MPI_T_cb_safety safety, void *data)
{
    (void)registration, (void)safety;
    ((struct log *)data)->freed++;
}

static MPI_T_event_registration listen_for(const char *name, struct log *log)
{
    MPI_T_event_registration registration;
    int index;

    SUCCEEDS(MPI_T_event_get_index(name, &index));
    SUCCEEDS(MPI_T_source_get_timestamp(0, &log->time));
    SUCCEEDS(MPI_T_event_handle_alloc(index, NULL, MPI_INFO_NULL, &registration));
    SUCCEEDS(MPI_T_event_register_callback(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, MPI_INFO_NULL, log, on_event));
    SUCCEEDS(MPI_T_event_set_dropped_handler(registration, on_drop));
    return registration;
}

static void test_event_descriptions(MPI_T_event_registration registration)
{
    MPI_Datatype types[2];
    MPI_Aint offsets[2];
    MPI_T_enum elements;
    MPI_T_source_order order;
    MPI_Count ticks;
    MPI_Info infos[INFOS];
    int index, count = 2;

    SUCCEEDS(MPI_T_event_get_index("unexpected_message", &index));
    SUCCEEDS(MPI_T_event_get_info(index, NULL, NULL, NULL, types, offsets, &count, &elements, infos, NULL, NULL, NULL));
    CHECK(count == 3 && types[1] == MPI_COUNT && offsets[1] == sizeof(MPI_Count));
    check_item(elements, 2, "bytes");
    SUCCEEDS(MPI_T_source_get_num(&count));
    SUCCEEDS(MPI_T_source_get_info(count - 1, NULL, NULL, NULL, NULL, &order, &ticks, NULL, &infos[1]));
    CHECK(order == MPI_T_SOURCE_ORDERED && ticks == 1000000000);
    SUCCEEDS(MPI_T_event_handle_set_info(registration, infos[0]));
    SUCCEEDS(MPI_T_event_handle_get_info(registration, &infos[2]));
    SUCCEEDS(MPI_T_event_callback_set_info(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, infos[0]));
    SUCCEEDS(MPI_T_event_callback_get_info(registration, MPI_T_CB_REQUIRE_THREAD_SAFE, &infos[3]));
    for (int i = 0; i < INFOS; i++)
        MPI_Info_free(&infos[i]);
}

/* Rank 1 is outside MPI while its progress thread takes the message in. */
static void test_event_on_helper(void)
{
    struct log log = {0};
    MPI_T_event_registration registration = listen_for("unexpected_message", &log);
    MPI_Request request;
    int data[3] = {0}, flag;

    if (rank == 0) {
        pipe_await(1);
        MPI_Send(data, 3, MPI_INT, 1, 9, WORLD);
        MPI_Ssend(NULL, 0, MPI_INT, 1, 1, WORLD);
        pipe_tell(1);
    } else {
        MPI_Irecv(NULL, 0, MPI_INT, 0, 1, WORLD, &request);
        pipe_tell(0);
        pipe_await(0);
        CHECK_EQUAL(log.seen, 0);
        MPI_Iprobe(0, 2, WORLD, &flag, MPI_STATUS_IGNORE);
        CHECK(log.seen == 1 && log.values[0] == 0 && log.values[1] == 9 && log.values[2] == sizeof data);
        MPI_Recv(data, 3, MPI_INT, 0, 9, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    SUCCEEDS(MPI_T_event_handle_free(registration, &log, on_free));
    CHECK(log.freed == 1 && log.seen == rank);
    CHECK_EQUAL(MPI_T_event_set_dropped_handler(registration, on_drop), MPI_T_ERR_INVALID_HANDLE);
}

/* Sends make no wait or test, so their events pile up. */
static void test_dropped_events(void)
{
    struct log log = {0};
    MPI_T_event_registration registration = listen_for("unexpected_message", &log);
    MPI_Request request;

    for (int i = 0; i < BACKLOG + 5000; i++) {
        MPI_Isend(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
    }
    for (int i = 0; i < BACKLOG + 5000; i++)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    SUCCEEDS(MPI_T_event_handle_free(registration, NULL, NULL));
    CHECK(log.seen >= BACKLOG && log.dropped > 0 && log.seen + log.dropped <= BACKLOG + 5000);
}

/* The one event of its kind is dropped, so no later one brings word of that. */
static void test_last_event_dropped(void)
{
    enum { BYTES = 100 };
    struct log others = {0}, log = {0};
    MPI_T_event_registration filler = listen_for("unexpected_message", &others);
    MPI_T_event_registration registration = listen_for("sender_throttled", &log);
    char data[BYTES] = {0};
    MPI_Request request;
    MPI_Count limit;

    SUCCEEDS(MPI_T_cvar_read(control("GODWIT_UNEXPECTED_LIMIT"), &limit));

    int messages = BACKLOG + (int)(limit / BYTES);

    for (int i = 0; i < messages; i++) {
        MPI_Isend(data, i < BACKLOG ? 0 : BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF, &request);
        MPI_Request_free(&request);
    }
    SUCCEEDS(MPI_T_event_handle_free(filler, NULL, NULL));
    SUCCEEDS(MPI_T_event_handle_free(registration, NULL, NULL));
    CHECK(log.seen == 0 && log.dropped > 0);
    /* A message from the other rank's MPI_Finalize would get that rank throttled too, which is a later event. */
    pipe_tell(1 - rank);
    pipe_await(1 - rank);
    for (int i = 0; i < messages; i++)
        MPI_Recv((char[BYTES]){0}, BYTES, MPI_CHAR, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

int main(void)
{
    struct log connections = {0};
    int provided, count;

    CHECK_EQUAL(MPI_T_cvar_get_num(&count), MPI_T_ERR_NOT_INITIALIZED);
    SUCCEEDS(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    test_descriptions();
    test_categories();
    write_settings();
    test_event_descriptions(listen_for("connection_opened", &connections));

    test_open(MPI_THREAD_SINGLE);
    SUCCEEDS(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    SUCCEEDS(MPI_T_finalize());
    pipes_open();
    check_settings();
    test_counters();
    if (!fabric_matches()) {
        test_event_on_helper();
        test_dropped_events();
        test_last_event_dropped();
    }
    MPI_Finalize();

    test_categories();
    SUCCEEDS(MPI_T_finalize());
    CHECK(connections.seen == 1 && connections.values[0] == 1 - rank);
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
