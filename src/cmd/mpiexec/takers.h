/* What each flag does to `options` and `policy`. The table in flags.c says which flag has which taker. */
#pragma once

#include "cmd/mpiexec/options.h"

/* One use of a flag, or of a variable or parameter that stands for it. */
struct use {
    const char *name;  /* as it was written */
    const char *value; /* "1" for a flag that takes none */
    char ***rest;      /* the following words; like `program`, only for a flag itself */
    struct program *program;
    void *field;
    bool is_default; /* it comes from the environment */
};

typedef int taker(const struct use *use);

/* These fill `field`. */
taker text_take, truth_take, count_take, file_take;

taker ranks_take, words_take, folder_take, host_take, host_group_take, hostfile_take, hydra_hostfile_take;
taker env_take, genv_take, export_take, passed_take, path_take, prefix_take, errhandler_take, interface_take;
taker universe_take, timeout_take, runtime_take, parameter_take, tune_take, launcher_take, scheduler_take,
    launcher_exec_take, fan_out_take;
taker per_host_take, per_node_take, bind_take, binding_take, cpu_bind_take;
taker oversubscribe_take, gpus_take, display_take;
taker readers_take, label_take, output_folder_take, output_take;
taker ignored_take, version_take;
