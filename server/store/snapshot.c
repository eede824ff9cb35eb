#include "server/store/snapshot.h"

static void open_file(struct snapshot *snapshot, const char *directory, int64_t day, enum segment_file file)
{
    struct error *failure = &snapshot->failures[file];

    if (file == FILE_DETAIL || folder_check_aggregates(directory, day, failure))
        snapshot->files[file] =
            database_open(folder_segment_path(directory, day, file).text,
                          file == FILE_DETAIL ? &detail_schema : &segment_schema, DATABASE_READ, failure);
    if (failure->code == ERROR_NOT_FOUND)
        failure->code = ERROR_NONE;
}

void snapshot_open(struct snapshot *snapshot, const char *directory, int64_t day)
{
    *snapshot = (struct snapshot){0};
    open_file(snapshot, directory, day, FILE_AGGREGATES);
    if (snapshot->files[FILE_AGGREGATES] || snapshot->failures[FILE_AGGREGATES].code)
        open_file(snapshot, directory, day, FILE_DETAIL);

    /* The server does not wait for us before it removes a segment, so the detail may be that of its successor. */
    if (snapshot->files[FILE_AGGREGATES] && database_has_moved(snapshot->files[FILE_AGGREGATES]))
        snapshot_close(snapshot);
}

void snapshot_close(struct snapshot *snapshot)
{
    database_close(snapshot->files[FILE_DETAIL]);
    database_close(snapshot->files[FILE_AGGREGATES]);
    *snapshot = (struct snapshot){0};
}
