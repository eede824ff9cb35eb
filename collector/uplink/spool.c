#include "collector/uplink/spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/uplink/spool_file.h"
#include "common/log.h"
#include "common/memory.h"

#define NAME_DIGITS 16
#define NAME_SUFFIX ".spool"
/* A full spool gives up a whole file at a time, so a file is a small share of it. */
#define MIN_FILES 16
#define FILE_MAX_BYTES MIB
/* Files are charged in whole blocks, as the disk charges them. That also bounds their number. */
#define BLOCK_BYTES 4096

struct file_name {
    char text[NAME_DIGITS + sizeof NAME_SUFFIX];
};

struct file {
    uint64_t number;
    int fd; /* Open only while it is written or sent. */
    struct spool_header header;
    uint64_t size;
    uint64_t taken_end;
    size_t unsettled; /* Parcels taken and not yet settled. */
};

struct spool {
    char *path;
    int folder; /* Holds the lock. */
    size_t limit_bytes;
    uint64_t boot;

    ARRAY(struct file) files; /* Oldest first. */
    uint64_t last_number;
    bool appending; /* To the file of that number. Files of earlier runs never grow, so a torn tail stays a tail. */
    uint64_t disk_bytes;
    uint64_t waiting_bytes;
};

static struct file_name name_of(uint64_t number)
{
    struct file_name name;

    snprintf(name.text, sizeof name.text, "%0*" PRIx64 NAME_SUFFIX, NAME_DIGITS, number);
    return name;
}

/* 0 if the name is not one of ours. */
static uint64_t number_of(const char *name)
{
    uint64_t number = strtoull(name, NULL, 16);

    return number < INT64_MAX && strcmp(name, name_of(number).text) == 0 ? number : 0;
}

static uint64_t in_blocks(uint64_t size)
{
    return (size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

static void warn(const struct spool *spool, uint64_t number, const char *message, const char *consequence)
{
    log_warning("spool file %s/%s: %s; %s", spool->path, name_of(number).text, message, consequence);
}

static bool open_file(const struct spool *spool, struct file *file, int flags, struct error *err)
{
    if (file->fd < 0)
        file->fd = openat(spool->folder, name_of(file->number).text, flags | O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0600);
    return file->fd >= 0 || error_set_errno(err, "open");
}

static void close_file(struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

static bool sync_file(int fd, struct error *err)
{
    return fdatasync(fd) == 0 || error_set_errno(err, "sync");
}

static void unlink_file(const struct spool *spool, uint64_t number)
{
    if (unlinkat(spool->folder, name_of(number).text, 0) != 0 && errno != ENOENT)
        warn(spool, number, strerror(errno), "it could not be removed");
}

static void add_file(struct spool *spool, struct file file)
{
    *array_push(&spool->files) = file;
    spool->disk_bytes += in_blocks(file.size);
    spool->waiting_bytes += file.size - file.taken_end;
}

static bool is_growing(const struct spool *spool, const struct file *file)
{
    return spool->appending && file->number == spool->last_number;
}

static void remove_file(struct spool *spool, struct file *file)
{
    size_t later = --spool->files.count - (size_t)(file - spool->files.items);

    if (is_growing(spool, file))
        spool->appending = false;
    spool->disk_bytes -= in_blocks(file->size);
    spool->waiting_bytes -= file->size - file->taken_end;
    close_file(file);
    unlink_file(spool, file->number);
    memmove(file, file + 1, later * sizeof *file);
}

static bool remove_if_finished(struct spool *spool, struct file *file)
{
    if (file->taken_end < file->size || file->unsettled > 0 || is_growing(spool, file))
        return false;
    remove_file(spool, file);
    return true;
}

static void stop_appending(struct spool *spool)
{
    if (!spool->appending)
        return;

    struct file *file = &spool->files.items[spool->files.count - 1];

    spool->appending = false;
    if (!remove_if_finished(spool, file) && file->unsettled == 0)
        close_file(file);
}

/* Takes on a file that an earlier run left. */
static bool adopt_file(struct spool *spool, uint64_t number, struct error *err)
{
    struct file file = {.number = number, .fd = -1};
    struct stat status = {0};
    bool ok = open_file(spool, &file, 0, err) && (fstat(file.fd, &status) == 0 || error_set_errno(err, "stat")) &&
              spool_file_read_header(file.fd, &file.header, err);

    close_file(&file);
    spool->last_number = MAX(spool->last_number, number);

    if (ok) {
        file.size = (uint64_t)status.st_size;
        file.taken_end = MIN(MAX(file.header.answered_end, SPOOL_HEADER_BYTES), file.size);
        add_file(spool, file);
        return true;
    }
    if (err->code != ERROR_CORRUPT && err->code != ERROR_IO)
        return error_prefix(err, "%s", name_of(number).text);

    /* An empty file is what a kill leaves between creating and writing. Nothing was in it. */
    if (status.st_size > 0 || err->code == ERROR_IO)
        warn(spool, number, err->message, "its samples are lost");
    unlink_file(spool, number);
    return true;
}

static int compare_files(const void *a, const void *b)
{
    return COMPARE(((const struct file *)a)->number, ((const struct file *)b)->number);
}

static bool adopt_files(struct spool *spool, struct error *err)
{
    DIR *listing = opendir(spool->path);
    bool ok = true;

    if (!listing)
        return error_set_errno(err, "list");

    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        uint64_t number = number_of(entry->d_name);

        ok = number == 0 || adopt_file(spool, number, err);
    }
    closedir(listing);
    array_sort(&spool->files, compare_files);
    return ok;
}

static bool lock_folder(struct spool *spool, struct error *err)
{
    if (mkdir(spool->path, 0700) != 0 && errno != EEXIST)
        return error_set_errno(err, "create");

    spool->folder = open(spool->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->folder < 0)
        return error_set_errno(err, "open");
    if (faccessat(spool->folder, ".", W_OK, AT_EACCESS) != 0)
        return error_set_errno(err, "write");

    if (flock(spool->folder, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(err, ERROR_UNAVAILABLE, "another collector is using it; give each its own --spool folder");
    return error_set_errno(err, "lock");
}

struct spool *spool_open(const char *path, size_t limit_bytes, uint64_t boot, struct error *err)
{
    struct spool *spool = memory_new(1, sizeof *spool);

    *spool = (struct spool){.path = memory_copy_text(path), .folder = -1, .limit_bytes = limit_bytes, .boot = boot};
    if (lock_folder(spool, err) && adopt_files(spool, err))
        return spool;

    error_format_prefix(err, "spool %s", path);
    spool_close(spool);
    return NULL;
}

void spool_close(struct spool *spool)
{
    if (!spool)
        return;

    stop_appending(spool);
    for (size_t i = 0; i < spool->files.count; i++)
        close_file(&spool->files.items[i]);
    if (spool->folder >= 0)
        close(spool->folder);

    array_fini(&spool->files);
    free(spool->path);
    free(spool);
}

/* NULL once the file has no more. */
static struct parcel *read_next(struct spool *spool, struct file *file)
{
    struct parcel *parcel = NULL;
    uint64_t offset = file->taken_end;
    uint64_t damaged_bytes = 0;
    struct error err;

    if (offset == file->size)
        return NULL;

    if (open_file(spool, file, 0, &err)) {
        parcel = spool_file_read_record(file->fd, &file->header.stream, &offset, file->size, &damaged_bytes);
    } else {
        warn(spool, file->number, err.message, "its samples are lost");
        offset = file->size;
    }

    if (damaged_bytes > 0) {
        error_format(&err, ERROR_CORRUPT, "%" PRIu64 " bytes at offset %" PRIu64 " are %s", damaged_bytes,
                     file->taken_end, parcel ? "damaged" : "damaged or cut short");
        warn(spool, file->number, err.message, "skipping them");
    }
    spool->waiting_bytes -= offset - file->taken_end;
    file->taken_end = offset;
    return parcel;
}

static uint64_t drop_oldest_file(struct spool *spool)
{
    struct file *file = &spool->files.items[0];
    uint64_t samples = 0;

    for (struct parcel *parcel; (parcel = read_next(spool, file)); free(parcel))
        samples += parcel->samples;
    remove_file(spool, file);
    return samples;
}

static bool belongs_in(const struct spool *spool, const struct file *file, const struct parcel *parcel)
{
    const struct spool_header *header = &file->header;
    uint64_t grown_size = file->size + SPOOL_RECORD_HEAD_BYTES + parcel->len;

    return grown_size <= MIN(spool->limit_bytes / MIN_FILES, FILE_MAX_BYTES) &&
           clock_same_base(header->clock_base_us, parcel->clock_base_us) && header->corrected == parcel->corrected &&
           header->correction_us == parcel->correction_us;
}

static bool start_file(struct spool *spool, const struct parcel *parcel, struct error *err)
{
    struct file file = {
        .number = ++spool->last_number,
        .fd = -1,
        .header = {.stream = parcel->stream,
                   .boot = spool->boot,
                   .clock_base_us = parcel->clock_base_us,
                   .corrected = parcel->corrected,
                   .correction_us = parcel->correction_us,
                   .answered_end = SPOOL_HEADER_BYTES},
        .size = SPOOL_HEADER_BYTES,
        .taken_end = SPOOL_HEADER_BYTES,
    };

    if (!open_file(spool, &file, O_CREAT | O_EXCL, err))
        return false;
    add_file(spool, file);
    spool->appending = true;
    return spool_file_write_header(file.fd, &file.header, err) && sync_file(spool->folder, err);
}

static bool append_record(struct spool *spool, const struct parcel *parcel, struct error *err)
{
    struct file *file = &spool->files.items[spool->files.count - 1];
    uint64_t record_bytes = SPOOL_RECORD_HEAD_BYTES + parcel->len;

    if (!spool_file_write_record(file->fd, file->size, parcel, err) || !sync_file(file->fd, err)) {
        if (ftruncate(file->fd, (off_t)file->size) != 0)
            warn(spool, file->number, strerror(errno), "a failed write could not be undone");
        return false;
    }

    spool->disk_bytes += in_blocks(file->size + record_bytes) - in_blocks(file->size);
    spool->waiting_bytes += record_bytes;
    file->size += record_bytes;
    return true;
}

bool spool_append(struct spool *spool, const struct parcel *parcel, uint64_t *dropped_samples, struct error *err)
{
    uint64_t needed_bytes = in_blocks(SPOOL_HEADER_BYTES + SPOOL_RECORD_HEAD_BYTES + parcel->len);

    if (needed_bytes > spool->limit_bytes)
        return error_set(err, ERROR_LIMIT, "spool %s: a batch needs %" PRIu64 " bytes, more than the whole spool",
                         spool->path, needed_bytes);

    if (spool->appending && !belongs_in(spool, &spool->files.items[spool->files.count - 1], parcel))
        stop_appending(spool);
    while (spool->files.count > 0 && spool->disk_bytes + needed_bytes > spool->limit_bytes)
        *dropped_samples += drop_oldest_file(spool);

    if ((spool->appending || start_file(spool, parcel, err)) && append_record(spool, parcel, err))
        return true;
    stop_appending(spool);
    return error_prefix(err, "spool %s", spool->path);
}

static void fix_correction(const struct spool *spool, struct file *file, const struct clock_sync *clock)
{
    struct spool_header *header = &file->header;
    struct error err;

    /* For an earlier boot, the best guess is that the clock was as wrong then as it is now. */
    header->correction_us =
        header->boot == spool->boot ? clock_sync_correction(clock, header->clock_base_us) : clock->correction_us;
    header->corrected = true;

    if (!spool_file_write_header(file->fd, header, &err) || !sync_file(file->fd, &err))
        warn(spool, file->number, err.message, "sending it without a record of its clock correction");
}

struct parcel *spool_take(struct spool *spool, const struct clock_sync *clock)
{
    for (size_t i = 0; i < spool->files.count;) {
        struct file *file = &spool->files.items[i];
        struct parcel *parcel = read_next(spool, file);

        if (!parcel) {
            i += !remove_if_finished(spool, file);
            continue;
        }

        if (!file->header.corrected)
            fix_correction(spool, file, clock);
        file->unsettled++;
        parcel->corrected = true;
        parcel->correction_us = file->header.correction_us;
        parcel->spool_file = file->number;
        parcel->spool_end = file->taken_end;
        return parcel;
    }
    return NULL;
}

void spool_settle(struct spool *spool, const struct parcel *parcel)
{
    /* Parcels are settled in order, so its file is the oldest, unless that was removed to make room. */
    struct file *file = spool->files.items;
    struct error ignored;

    if (spool->files.count == 0 || file->number != parcel->spool_file)
        return;
    file->unsettled--;
    file->header.answered_end = parcel->spool_end;

    /* This mark only saves work, so it is not synced: without it the server is sent a batch that it knows. */
    if (!remove_if_finished(spool, file))
        spool_file_write_header(file->fd, &file->header, &ignored);
}

size_t spool_waiting_bytes(const struct spool *spool)
{
    return spool->waiting_bytes;
}
