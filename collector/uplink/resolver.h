/* Looks a name up on a thread of its own, since getaddrinfo() can neither be given a deadline nor be interrupted. */
#pragma once

#include "common/address.h"

struct resolver;

struct resolver *resolver_start(const struct address *address, struct error *err);
/* Does not wait: a lookup that is still running cleans up after itself. */
void resolver_free(struct resolver *resolver);

/* Readable once the lookup is done. */
int resolver_fd(const struct resolver *resolver);
bool resolver_is_done(const struct resolver *resolver);
/* Once it is done: the addresses, borrowed from the resolver, or NULL. */
const struct addrinfo *resolver_result(const struct resolver *resolver, struct error *err);
