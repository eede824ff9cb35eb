/* Both files of a segment, opened to read by a process other than the server. */
#pragma once

#include "server/store/database.h"
#include "server/store/folder.h"

/* By segment_file. A file that is absent, or has just expired, has neither a database nor a failure. */
struct snapshot {
    struct database *files[2];
    struct error failures[2];
};

/* The detail is the later of the two, so it has all that the aggregates have sealed, and maybe more. */
void snapshot_open(struct snapshot *snapshot, const char *directory, int64_t day);
void snapshot_close(struct snapshot *snapshot);
