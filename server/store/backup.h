/*
 * A backup is a data folder like any other, in which each file stands alone, without a log. It is built under another
 * name, synced, and then renamed, so it is either whole or not there.
 */
#pragma once

#include "common/error.h"

/* Copies all that was acknowledged before the call. A server may be running. `destination` must be absent or empty. */
bool backup_create(const char *directory, const char *destination, struct error *err);

/* Checks `backup`, and copies it into a folder that has no data and no server. */
bool backup_restore(const char *backup, const char *directory, struct error *err);
