/*
 * The segment files as readers and the writer share them: opening, removing, and setting damaged ones aside.
 *
 * SQLite finds a file's log by name, and later than the file itself. A reader that opened a segment just before it
 * was replaced would pair it with the new one's log, and ruin that. So no file goes while one is being opened.
 */
#pragma once

#include <pthread.h>

#include "server/store/database.h"
#include "server/store/folder.h"

struct damage {
    int64_t day;
    enum segment_file file;
    struct error cause;
};

struct files {
    const char *directory;
    pthread_rwlock_t names;
    pthread_mutex_t damage_lock;
    ARRAY(struct damage) damage; /* Found, and not yet set aside. */
};

void files_init(struct files *files, const char *directory);
void files_fini(struct files *files);

/*
 * Fails with ERROR_NOT_FOUND also for a file known to be damaged. `aggregates` is NULL to open those; to open detail,
 * it is the segment's open aggregates.
 */
struct database *files_open_to_read(struct files *files, int64_t day, struct database *aggregates, struct error *err);
struct database *files_open_to_write(struct files *files, int64_t day, enum segment_file file, struct error *err);

/* Records the file as damaged if that is how `database`, which may be NULL, has failed. */
void files_note_failure(struct files *files, int64_t day, enum segment_file file, const struct database *database);
bool files_is_damaged(struct files *files, int64_t day, enum segment_file file);
/* False if there is none. */
bool files_first_damage(struct files *files, struct damage *damage);

/* Of the aggregates, these take the detail along: its numbers mean nothing alone. */
bool files_remove(struct files *files, int64_t day, enum segment_file file, struct error *err);
bool files_set_aside(struct files *files, int64_t day, enum segment_file file, int64_t now_us, struct error *err);
