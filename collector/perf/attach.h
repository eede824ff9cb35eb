/* Starts sampling processes that are already running. */
#pragma once

#include "collector/perf/sampler.h"
#include "collector/target/tasks.h"

/*
 * Follows every thread of `roots` and of their descendants, and tells `tasks` of each. A root that cannot be followed
 * is an error; a descendant is only warned about.
 */
bool attach_to_processes(struct sampler *sampler, struct tasks *tasks, const struct id_list *roots, struct error *err);
