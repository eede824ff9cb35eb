#include "server/store/files.h"

static const struct storage_schema *schema_of(enum segment_file file)
{
    return file == FILE_DETAIL ? &detail_schema : &segment_schema;
}

void files_init(struct files *files, const char *directory)
{
    *files = (struct files){
        .directory = directory,
        .names = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
        .damage_lock = PTHREAD_MUTEX_INITIALIZER,
    };
}

void files_fini(struct files *files)
{
    array_fini(&files->damage);
}

static struct damage *find_damage(struct files *files, int64_t day, enum segment_file file)
{
    for (size_t i = 0; i < files->damage.count; i++) {
        if (files->damage.items[i].day == day && files->damage.items[i].file == file)
            return &files->damage.items[i];
    }
    return NULL;
}

static void note_damage(struct files *files, int64_t day, enum segment_file file, const struct error *cause)
{
    pthread_mutex_lock(&files->damage_lock);
    if (cause->code == ERROR_CORRUPT && !find_damage(files, day, file))
        *array_push(&files->damage) = (struct damage){day, file, *cause};
    pthread_mutex_unlock(&files->damage_lock);
}

static void forget_damage(struct files *files, int64_t day, enum segment_file file)
{
    pthread_mutex_lock(&files->damage_lock);
    struct damage *damage = find_damage(files, day, file);
    if (damage)
        *damage = files->damage.items[--files->damage.count];
    pthread_mutex_unlock(&files->damage_lock);
}

bool files_is_damaged(struct files *files, int64_t day, enum segment_file file)
{
    pthread_mutex_lock(&files->damage_lock);
    bool damaged = find_damage(files, day, file);
    pthread_mutex_unlock(&files->damage_lock);
    return damaged;
}

bool files_first_damage(struct files *files, struct damage *damage)
{
    pthread_mutex_lock(&files->damage_lock);
    bool found = files->damage.count > 0;
    if (found)
        *damage = files->damage.items[0];
    pthread_mutex_unlock(&files->damage_lock);
    return found;
}

static struct database *open_file(struct files *files, int64_t day, enum segment_file file, enum database_mode mode,
                                  struct error *err)
{
    struct path path = folder_segment_path(files->directory, day, file);

    if (files_is_damaged(files, day, file)) {
        error_set(err, ERROR_NOT_FOUND, "%s is damaged, and is being set aside", path.text);
        return NULL;
    }

    struct database *database = file == FILE_DETAIL || folder_check_aggregates(files->directory, day, err)
                                    ? database_open(path.text, schema_of(file), mode, err)
                                    : NULL;
    if (!database)
        note_damage(files, day, file, err);
    return database;
}

struct database *files_open_to_read(struct files *files, int64_t day, struct database *aggregates, struct error *err)
{
    struct database *database = NULL;

    pthread_rwlock_rdlock(&files->names);
    if (aggregates && database_has_moved(aggregates))
        error_set(err, ERROR_NOT_FOUND, "the segment has just been removed");
    else
        database = open_file(files, day, aggregates ? FILE_DETAIL : FILE_AGGREGATES, DATABASE_READ, err);
    pthread_rwlock_unlock(&files->names);
    return database;
}

struct database *files_open_to_write(struct files *files, int64_t day, enum segment_file file, struct error *err)
{
    return open_file(files, day, file, DATABASE_WRITE, err);
}

void files_note_failure(struct files *files, int64_t day, enum segment_file file, const struct database *database)
{
    struct error cause;

    if (database_check(database, &cause))
        return;

    pthread_rwlock_rdlock(&files->names);
    if (!database_has_moved(database))
        note_damage(files, day, file, &cause);
    pthread_rwlock_unlock(&files->names);
}

/* Removes the files, or sets them aside when given the time. */
static bool take_away(struct files *files, int64_t day, enum segment_file last, const int64_t *now_us,
                      struct error *err)
{
    bool ok = true;

    pthread_rwlock_wrlock(&files->names);
    for (int file = FILE_DETAIL; ok && file >= (int)last; file--) {
        ok = now_us ? folder_set_aside(files->directory, day, file, *now_us, err)
                    : folder_remove(files->directory, day, file, err);
        if (ok)
            forget_damage(files, day, file);
    }
    pthread_rwlock_unlock(&files->names);
    return ok;
}

bool files_remove(struct files *files, int64_t day, enum segment_file file, struct error *err)
{
    return take_away(files, day, file, NULL, err);
}

bool files_set_aside(struct files *files, int64_t day, enum segment_file file, int64_t now_us, struct error *err)
{
    return take_away(files, day, file, &now_us, err);
}
