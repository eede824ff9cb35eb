/* The collector's command line, checked. */
#pragma once

#include <limits.h>

#include "collector/target/procfs.h"
#include "collector/uplink/uplink.h"
#include "common/options.h"

struct config {
    char **command;      /* NULL-terminated, or NULL. */
    struct id_list pids; /* Of processes, each once. Empty if there is a command. */
    int64_t hz;
    int64_t duration_us; /* 0 for no limit. */
    struct option_list debug_dirs;
    struct uplink_config uplink;
    struct buffer service;
    ARRAY(struct label) labels; /* Sorted by name. */

    /* What the above borrow from. */
    struct option_list label_texts;
    char host[HOST_NAME_MAX + 1];
};

/* Call config_fini() on any outcome. ERROR_NOT_FOUND is for a pid; all other failures are mistakes of usage. */
enum options_outcome config_parse(struct config *config, int argc, char **argv, struct error *err);
void config_fini(struct config *config);
