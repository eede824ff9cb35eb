/* The server that `stackwell record` starts when none answers. It outlives us, so that the link goes on working. */
#pragma once

#include <sys/types.h>

#include "common/error.h"

/* `stackwell` in the user's data folder, as the XDG Base Directory Specification has it, or NULL. */
char *local_server_default_data(struct error *err);

/* Returns once the server listens. Its messages go to `serve.log` in the data folder. */
bool local_server_start(const char *program, const char *data, const char *http, const char *ingest, pid_t *pid,
                        struct error *err);
