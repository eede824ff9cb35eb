/*
 * Keeps the data folder within its time and its size. Whole days go by unlink, which is quick and frees the disk at
 * once. Only where a day is too coarse, because the retention is shorter or the budget smaller, is one cut in place.
 */
#pragma once

#include "server/store/store_state.h"

/* Removes what is due, and puts the folder's sizes in `status`. No appends may be pending. */
bool retention_enforce(struct store *store, int64_t now_us, struct store_status *status, struct error *err);
