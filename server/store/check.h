/* Looks a data folder over for damage. It only reads, so a server may be running on the folder. */
#pragma once

#include "common/error.h"

/* `name` is relative to the folder. `problem` is NULL for a sound file, and otherwise the first that was found. */
typedef void check_reporter(void *context, const char *name, const char *problem);

/* Reports each file, unless `report` is NULL. Fails if any is not sound, and then names the first. */
bool check_folder(const char *directory, check_reporter *report, void *context, struct error *err);
