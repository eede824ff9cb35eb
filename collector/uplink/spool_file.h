/*
 * One file of the spool: parcels of one stream that share a clock correction. docs/outages.md gives its bytes.
 *
 *     header | record | record | ...
 *
 * Records are only appended. The header lies within one sector and is rewritten in place, so neither a kill nor a full
 * disk can stop the correction, or the progress of sending, from being recorded whole.
 */
#pragma once

#include "collector/uplink/parcel.h"

#define SPOOL_VERSION 1
#define SPOOL_HEADER_BYTES 69
#define SPOOL_RECORD_HEAD_BYTES 28

struct spool_header {
    struct stream_id stream;
    uint64_t boot; /* Tells one boot of the host from another: a clock base means nothing across them. */
    int64_t clock_base_us;
    bool corrected;
    int64_t correction_us;
    uint64_t answered_end; /* The server has answered every record before this offset. */
};

bool spool_file_write_header(int fd, const struct spool_header *header, struct error *err);
/* Fails with ERROR_VERSION for a newer file, and with ERROR_CORRUPT for a damaged one. */
bool spool_file_read_header(int fd, struct spool_header *header, struct error *err);

bool spool_file_write_record(int fd, uint64_t offset, const struct parcel *parcel, struct error *err);

/*
 * The first intact record in [*offset, end), or NULL. Moves `*offset` past it, and adds whatever had to be skipped to
 * `*damaged_bytes`. The caller frees the parcel.
 */
struct parcel *spool_file_read_record(int fd, const struct stream_id *stream, uint64_t *offset, uint64_t end,
                                      uint64_t *damaged_bytes);
