/* What `top`, `export`, `report` and `diff` share: the flags that choose profiles, and the way to run. */
#pragma once

#include "server/cli/client.h"

struct question {
    struct client client;
    parameter_list parameters; /* Those that the shared flags give. */

    /* As typed, for `diff` to derive its base from. */
    const char *selector;
    const char *service;
};

struct question_command {
    const char *usage;
    const struct option_spec *specs; /* Its own flags. */
    size_t spec_count;
    void *settings;
    bool (*run)(struct question *question, void *settings, struct error *err);
};

/* Gives the exit status. */
int question_run(const struct question_command *command, int argc, char **argv);

/*
 * The selector narrowed to a service. Either may be NULL, and so is the result if both are. A selector that cannot
 * be parsed comes back as it is, so that the server's error points into what the user typed.
 */
char *selector_with_service(const char *selector, const char *service);
/* The same for a comparison's base, which takes from the target whatever it does not give itself. */
char *selector_of_base(const struct question *target, const char *selector, const char *service);
