/* One collector: a connection to a server on this machine, kept as docs/protocol.md demands. */
#pragma once

#include <poll.h>

#include "tests/load/process.h"

struct host;

/* `drafts` has room for each of a host's services, and may be shared by all hosts. */
struct host *host_new(struct fleet *fleet, int number, struct part_draft *drafts);
void host_free(struct host *host);

/* What to wait for. Its `fd` is negative while there is no connection. */
struct pollfd host_interest(const struct host *host);

/* Connects, reads answers and sends the batches that end by `horizon_us`. Fails only if retrying cannot help. */
bool host_step(struct host *host, short events, int64_t horizon_us, struct error *err);

/* All its samples before this time are stored or refused. */
int64_t host_settled_us(const struct host *host);
bool host_awaits_answers(const struct host *host);
