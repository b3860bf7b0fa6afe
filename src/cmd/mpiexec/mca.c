#include "cmd/mpiexec/mca.h"

#include "base/error.h"
#include "cmd/mpiexec/allocation.h"
#include "cmd/mpiexec/environment.h"
#include "cmd/mpiexec/flags.h"
#include "cmd/mpiexec/placement.h"
#include "cmd/mpiexec/textfile.h"
#include "transport/ofi/devices.h"

#include <stdio.h>
#include <unistd.h>

enum { WAY_SHM = 1, WAY_TCP = 2, WAY_RDMA = 4, WAY_ALL = 7, WAY_SELF = 8, PORT_LIMIT = 65535 };

static const struct {
    const char *name;
    int way;
} components[] = {{"sm", WAY_SHM},  {"vader", WAY_SHM},   {"smcuda", WAY_SHM},
                  {"tcp", WAY_TCP}, {"openib", WAY_RDMA}, {"self", WAY_SELF}};

/* These mean something only together, so they wait for mca_finish. */
static struct parameter {
    const char *name;
    const char *value, *source; /* NULL if not given */
    bool is_default;
} pml = {.name = "pml"}, btl = {.name = "btl"}, mtl = {.name = "mtl"}, included = {.name = "btl_tcp_if_include"},
  excluded = {.name = "btl_tcp_if_exclude"}, port_min = {.name = "btl_tcp_port_min_v4"},
  port_range = {.name = "btl_tcp_port_range_v4"};

static int ways = WAY_ALL;
static const char *rdma;
static bool matching_is_offloaded;

/* How often a comma list holds `item`; any item if that is NULL. */
static int list_count(const char *list, const char *item)
{
    int count = 0;

    for (size_t length; list && *(list += strspn(list, "^, ")); list += length) {
        length = strcspn(list, ", ");
        count += !item || (length == strlen(item) && !strncmp(list, item, length));
    }
    return count;
}

static bool parameter_excludes(const struct parameter *parameter)
{
    return !parameter->value || !*parameter->value || *parameter->value == '^';
}

static bool parameter_names(const struct parameter *parameter, const char *item)
{
    return !parameter_excludes(parameter) && list_count(parameter->value, item);
}

bool mca_excludes_scheduler(const char *list)
{
    static const char *const others[LAUNCHER_UNSET] = {[LAUNCHER_PBS] = "tm", [LAUNCHER_SGE] = "gridengine"};
    enum launcher_kind own = allocation_launcher();

    return *list == '^' && own != LAUNCHER_UNSET &&
           (list_count(list, launchers[own].name) || (others[own] && list_count(list, others[own])));
}

static void parameter_ignore(const struct parameter *parameter)
{
    if (!parameter->is_default)
        options_ignore("--mca %s %s", parameter->name, parameter->value);
}

const char *mca_parameter_name(const char *name)
{
    bool has_prefix = text_begins_with(name, "OMPI_MCA_") || text_begins_with(name, "PRTE_MCA_");

    return name + (has_prefix ? strlen("OMPI_MCA_") : 0);
}

static int variables_add(const char *list)
{
    for (char *rest = value_copy(list); rest;) {
        const char *variable = strsep(&rest, ";");

        if (strchr(variable, '='))
            TRY(variable_add(&options.variables, variable, NULL));
    }
    return OK;
}

/* Sites export many parameters to all jobs. Only those of placement, output and limits deserve a note each time. */
static bool variable_matters(const char *name)
{
    static const char *const starts[] = {"rmaps",         "hwloc_",        "iof_",           "orte_set_",
                                         "prte_set_",     "opal_set_",     "orte_xml",       "orte_timeout",
                                         "orte_abort_on", "mpi_paffinity", "opal_paffinity", "mca_base_param_files"};

    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (text_begins_with(name, starts[i]))
            return true;
    return false;
}

static int parameter_store(const char *source, const char *value, bool is_default)
{
    struct parameter *const known[] = {&pml, &btl, &mtl, &included, &excluded, &port_min, &port_range};
    const char *name = mca_parameter_name(source);
    bool is_known, is_true;

    for (size_t i = 0; i < sizeof known / sizeof(struct parameter *); i++)
        if (!strcmp(name, known[i]->name)) {
            if (!is_default || !known[i]->value)
                *known[i] = (struct parameter){known[i]->name, value, source, is_default};
            return OK;
        }
    TRY(flag_take_alias(source, value, is_default, &is_known));
    if (is_known)
        return OK;
    if (!strcmp(name, "mca_base_env_list"))
        return variables_add(value);
    if (list_count("plm_rsh_no_tree_spawn,plm_ssh_no_tree_spawn", name)) {
        TRY(truth_parse(value, source, &is_true));
        if (is_true && !(is_default && options.fan_out))
            options.fan_out = RANK_LIMIT;
    } else if (list_count("plm_rsh_disable_qrsh,plm_ssh_disable_qrsh", name)) {
        TRY(truth_parse(value, source, &is_true));
        if (is_true && options.launcher == LAUNCHER_UNSET && allocation_launcher() == LAUNCHER_SGE)
            options.launcher = LAUNCHER_SSH;
    } else if (!strcmp(name, "rmaps") && !strcmp(value, "seq")) {
        policy.map_by = MAP_BY_LINE;
    } else if (*value == '^') {
        /* It rules out components that Godwit does not have anyway. */
        return OK;
    } else if (!is_default) {
        options_ignore("--mca %s %s", name, value);
    } else if (variable_matters(name)) {
        options_ignore("%s", source);
    }
    return OK;
}

int mca_take(const char *name, const char *value)
{
    return parameter_store(name, value, false);
}

static int variable_take(const char *variable)
{
    if (mca_parameter_name(variable) == variable)
        return OK;

    char *value = value_copy(variable), *name = strsep(&value, "=");
    const char *latest = environment_value(options.programs, name);
    return latest && value && !strcmp(latest, value) ? parameter_store(name, value, true) : OK;
}

int mca_take_variables(void)
{
    for (int i = 0, count = options.variables.count; i < count; i++)
        TRY(variable_take(options.variables.items[i]));
    for (char **variable = environ; *variable; variable++)
        TRY(variable_take(*variable));
    return OK;
}

static int line_take(char **words)
{
    struct text joined = {0};

    while (*words && **words == '-') {
        const char *flag = *words + strspn(*words, "-");

        if (strcmp(flag, "x") != 0 && strcmp(flag + (strlen(flag) > 3 ? strlen(flag) - 3 : 0), "mca") != 0)
            return FAIL(ERR_ARG, "%s cannot be in this file. It takes only --mca and -x.", *words);
        TRY(flag_take(&words, NULL));
    }
    if (!*words)
        return OK;
    for (; *words; words++)
        text_print(&joined, "%s%s", joined.length ? " " : "", *words);

    char *value = value_copy(joined.bytes), *name = strsep(&value, "=");
    free(joined.bytes);
    if (!value)
        return FAIL(ERR_ARG, "\"%s\" is not of the form NAME = VALUE.", name);
    return mca_take(strsep(&name, " "), value + strspn(value, " "));
}

int mca_take_file(const char *path)
{
    return textfile_split(path, "parameter file", line_take);
}

/* Open MPI passes over a component that finds no device, if another may serve. */
static bool fabric_is_absent(void)
{
    return !devices_survey(NULL).ports && !environment_value(options.programs, "GODWIT_OFI_PROVIDER");
}

static int transports_choose(void)
{
    static const char *const transports[] = {"", "shm", "tcp", "shm,tcp", "ofi", "shm,ofi", "tcp,ofi", "shm,tcp,ofi"};
    bool excludes = parameter_excludes(&btl);
    int named = 0, unknown = list_count(btl.value, NULL);

    for (size_t i = 0; i < COUNT_OF(components); i++) {
        int count = list_count(btl.value, components[i].name);

        /* Ruling out the variant for GPUs leaves plain shared memory. */
        if (count && !(excludes && !strcmp(components[i].name, "smcuda")))
            named |= components[i].way;
        unknown -= count;
    }
    if (unknown && !excludes)
        parameter_ignore(&btl);
    /* Unless ob1 is asked for, ^openib only leaves RDMA to UCX. */
    if (excludes && !(named & (WAY_SHM | WAY_TCP)) && (!(named & WAY_RDMA) || !parameter_names(&pml, "ob1")))
        return OK;
    ways = (excludes ? ~named : named) & WAY_ALL;
    /* Naming ofi insists on it, which leaving it in does not. */
    if (excludes && (ways & WAY_TCP || !devices_survey(NULL).ports))
        ways &= ~WAY_RDMA;
    /* The ranks' hosts may have a device though this one has none, so they choose. */
    if (ways != WAY_RDMA && ways & WAY_RDMA && fabric_is_absent()) {
        options_ignore("the btl %s, since this host has no RDMA device", btl.value);
        return OK;
    }
    if (!excludes && ways & WAY_RDMA)
        rdma = "rc";
    return ways ? setting_imply("GODWIT_TRANSPORT", transports[ways], btl.is_default) : OK;
}

static int fabric_choose(void)
{
    bool is_default =
        (!pml.value || pml.is_default) && (!mtl.value || mtl.is_default) && (!btl.value || btl.is_default);
    bool has_mtl = parameter_names(&mtl, "mxm") || parameter_names(&mtl, "ofi") || parameter_names(&mtl, "psm") ||
                   parameter_names(&mtl, "psm2");

    if (has_mtl && !parameter_names(&pml, "cm") && fabric_is_absent())
        has_mtl = false;
    /* ob1 is matching in the library, as Godwit does it, and that needs no mtl. */
    if (pml.value && !parameter_names(&pml, "cm") && parameter_excludes(&pml) == !!list_count(pml.value, "ob1"))
        parameter_ignore(&pml);
    if (!parameter_excludes(&mtl) && !has_mtl)
        parameter_ignore(&mtl);
    if (has_mtl && parameter_names(&mtl, "mxm"))
        rdma = "ud";
    matching_is_offloaded = (has_mtl || parameter_names(&pml, "cm")) && !parameter_names(&pml, "ob1");
    if (!rdma && !matching_is_offloaded)
        return OK;
    TRY(setting_imply("GODWIT_MATCHING", matching_is_offloaded ? "fabric" : "library", is_default));
    if (rdma)
        TRY(setting_imply("GODWIT_RDMA", rdma, is_default));
    /* Open MPI's cm ignores the btl. */
    if (matching_is_offloaded && !(ways & WAY_RDMA)) {
        ways = WAY_ALL;
        TRY(setting_imply("GODWIT_TRANSPORT", "shm,ofi", is_default));
    }
    return OK;
}

static int port_parse(const struct parameter *parameter, long *number)
{
    char *end = "";

    if (parameter->value)
        *number = strtol(parameter->value, &end, 10);
    if (*end || *number < 1 || *number > PORT_LIMIT)
        return FAIL(ERR_ARG, "%s%s is \"%s\". Give it a number from 1 to %d.", parameter->is_default ? "" : "--mca ",
                    parameter->source, parameter->value, PORT_LIMIT);
    return OK;
}

static int sockets_choose(void)
{
    long lowest = 1024, range = PORT_LIMIT;
    char ports[48];

    /* Open MPI takes only one of the two. */
    if (included.value && !(included.is_default && excluded.value && !excluded.is_default)) {
        TRY(setting_imply("GODWIT_INTERFACES", included.value, included.is_default));
    } else if (excluded.value) {
        char *setting = value_format("%s%s", *excluded.value ? "^" : "", excluded.value);

        TRY(setting_imply("GODWIT_INTERFACES", setting, excluded.is_default));
    }
    if (!port_min.value && !port_range.value)
        return OK;
    TRY(port_parse(&port_min, &lowest));
    TRY(port_parse(&port_range, &range));
    snprintf(ports, sizeof ports, "%ld-%ld", lowest, MIN(lowest + range - 1, PORT_LIMIT));
    return setting_imply("GODWIT_PORTS", ports, port_min.value ? port_min.is_default : port_range.is_default);
}

int mca_finish(void)
{
    TRY(sockets_choose());
    /* UCX takes the best way that there is, as Godwit does, and no btl has a say in it. */
    if (parameter_names(&pml, "ucx"))
        return OK;
    if (btl.value && !(btl.is_default && environment_value(NULL, "GODWIT_TRANSPORT")))
        TRY(transports_choose());
    return fabric_choose();
}

int mca_check(void)
{
    const char *flag = btl.is_default ? "" : "--mca ", *joint = btl.is_default ? "=" : " ";

    if (rdma || matching_is_offloaded)
        error_report("--mca selects %s with matching in the %s.",
                     !rdma                 ? "RDMA"
                     : !strcmp(rdma, "rc") ? "reliable connections (RC)"
                                           : "datagrams (UD)",
                     matching_is_offloaded ? "fabric" : "library");
    if (placement.node_count > 1 && !(ways & (WAY_TCP | WAY_RDMA)))
        return FAIL(ERR_ARG,
                    "%s%s%s%s rules out TCP, which leaves no way between the ranks on %s and on %s. Allow "
                    "tcp, or run on one host.",
                    flag, btl.source, joint, btl.value, placement.names[0], placement.names[1]);
    if (placement.ranks > 1 && !ways)
        return FAIL(ERR_ARG,
                    "%s%s%s%s rules out shared memory and TCP, which leaves no way between the ranks. "
                    "Allow sm or tcp.",
                    flag, btl.source, joint, btl.value);
    return OK;
}
