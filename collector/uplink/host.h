/* What the uplink needs to know of the host and of its own process. */
#pragma once

#include "collector/uplink/clock_sync.h"
#include "schema/wire.h"

struct moment host_now(void);
/* Differs from one boot to the next. */
uint64_t host_boot(void);
bool host_random(void *bytes, size_t len, struct error *err);
/* Sets `cpu_us` and `resident_bytes`. */
void host_describe_process(struct wire_status *status);
