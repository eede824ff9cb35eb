#include "collector/uplink/spool_file.h"

#include <assert.h>
#include <unistd.h>
#include <zlib.h>

#include "common/memory.h"
#include "schema/wire.h"

#define FILE_MAGIC "STKWSPOL"
#define FILE_MAGIC_BYTES 8
#define RECORD_MAGIC "STKR"
#define RECORD_MAGIC_BYTES 4
#define CHECKSUM_BYTES 4
/* The magic, the version and their checksum, which every version will start with. */
#define PREAMBLE_BYTES 16

static bool write_at(int fd, uint64_t offset, struct span bytes, struct error *err)
{
    for (size_t done = 0; done < bytes.len;) {
        ssize_t written = pwrite(fd, bytes.data + done, bytes.len - done, (off_t)(offset + done));

        if (written <= 0)
            return error_set_errno(err, "write");
        done += (size_t)written;
    }
    return true;
}

static bool read_at(int fd, uint64_t offset, uint8_t *bytes, size_t len)
{
    return pread(fd, bytes, len, (off_t)offset) == (ssize_t)len;
}

bool spool_file_write_header(int fd, const struct spool_header *header, struct error *err)
{
    struct buffer out = {0};

    buffer_put_text(&out, FILE_MAGIC);
    buffer_put_fixed(&out, SPOOL_VERSION, 4);
    buffer_put_fixed(&out, crc32_z(0, out.data, out.len), CHECKSUM_BYTES);

    buffer_put(&out, span_of(header->stream.bytes, STREAM_ID_BYTES));
    buffer_put_fixed(&out, header->boot, 8);
    buffer_put_fixed(&out, (uint64_t)header->clock_base_us, 8);
    buffer_put_byte(&out, header->corrected);
    buffer_put_fixed(&out, (uint64_t)header->correction_us, 8);
    buffer_put_fixed(&out, header->answered_end, 8);
    buffer_put_fixed(&out, crc32_z(0, out.data + PREAMBLE_BYTES, out.len - PREAMBLE_BYTES), CHECKSUM_BYTES);
    assert(out.len == SPOOL_HEADER_BYTES);

    bool ok = write_at(fd, 0, buffer_span(&out), err);

    buffer_fini(&out);
    return ok;
}

/* A cursor over `len` bytes, which has failed unless their checksum follows them. */
static struct cursor take_checked(struct cursor *in, size_t len)
{
    struct span bytes = cursor_take(in, len);
    struct cursor checked = cursor_of(bytes);

    if (cursor_fixed(in, CHECKSUM_BYTES) != crc32_z(0, bytes.data, bytes.len) || in->failed)
        cursor_fail(&checked);
    return checked;
}

bool spool_file_read_header(int fd, struct spool_header *header, struct error *err)
{
    uint8_t bytes[SPOOL_HEADER_BYTES];
    ssize_t len = pread(fd, bytes, sizeof bytes, 0);

    if (len < 0)
        return error_set_errno(err, "read");

    struct cursor in = cursor_of(span_of(bytes, (size_t)len));
    struct cursor preamble = take_checked(&in, PREAMBLE_BYTES - CHECKSUM_BYTES);
    bool ours = span_is(cursor_take(&preamble, FILE_MAGIC_BYTES), FILE_MAGIC);
    uint32_t version = (uint32_t)cursor_fixed(&preamble, 4);

    if (ours && version > SPOOL_VERSION)
        return error_set(err, ERROR_VERSION,
                         "it has format version %u and this collector reads up to %d; run the newer collector, or "
                         "give --spool another folder",
                         version, SPOOL_VERSION);

    struct cursor body = take_checked(&in, SPOOL_HEADER_BYTES - PREAMBLE_BYTES - CHECKSUM_BYTES);

    if (!ours || body.failed)
        return error_set(err, ERROR_CORRUPT, "its header is damaged");

    memcpy(header->stream.bytes, cursor_take(&body, STREAM_ID_BYTES).data, STREAM_ID_BYTES);
    header->boot = cursor_fixed(&body, 8);
    header->clock_base_us = (int64_t)cursor_fixed(&body, 8);
    header->corrected = cursor_fixed(&body, 1) != 0;
    header->correction_us = (int64_t)cursor_fixed(&body, 8);
    header->answered_end = cursor_fixed(&body, 8);
    return true;
}

/* It starts from the stream's random id, so that neither stale blocks nor a payload's bytes can pass for a record. */
static uint32_t record_checksum(const struct stream_id *stream, const uint8_t *head, const struct parcel *parcel)
{
    uLong checksum = crc32_z(0, stream->bytes, STREAM_ID_BYTES);

    checksum = crc32_z(checksum, head, SPOOL_RECORD_HEAD_BYTES - CHECKSUM_BYTES);
    return (uint32_t)crc32_z(checksum, parcel->bytes, parcel->len);
}

bool spool_file_write_record(int fd, uint64_t offset, const struct parcel *parcel, struct error *err)
{
    struct buffer out = {0};

    buffer_put_text(&out, RECORD_MAGIC);
    buffer_put_fixed(&out, parcel->len, 4);
    buffer_put_fixed(&out, parcel->sequence, 8);
    buffer_put_fixed(&out, parcel->samples, 8);
    buffer_put_fixed(&out, record_checksum(&parcel->stream, out.data, parcel), CHECKSUM_BYTES);
    buffer_put(&out, span_of(parcel->bytes, parcel->len));

    bool ok = write_at(fd, offset, buffer_span(&out), err);

    buffer_fini(&out);
    return ok;
}

static struct parcel *read_record_at(int fd, const struct stream_id *stream, uint64_t offset, uint64_t end)
{
    uint8_t head[SPOOL_RECORD_HEAD_BYTES];

    if (end - offset < sizeof head || !read_at(fd, offset, head, sizeof head))
        return NULL;

    struct cursor in = cursor_of(span_of(head, sizeof head));
    bool marked = span_is(cursor_take(&in, RECORD_MAGIC_BYTES), RECORD_MAGIC);
    size_t len = cursor_fixed(&in, 4);

    if (!marked || len > WIRE_MAX_PAYLOAD_BYTES || len > end - offset - sizeof head)
        return NULL;

    struct parcel *parcel = memory_new(1, sizeof *parcel + len);

    parcel->len = len;
    parcel->stream = *stream;
    parcel->sequence = cursor_fixed(&in, 8);
    parcel->samples = cursor_fixed(&in, 8);

    if (read_at(fd, offset + sizeof head, parcel->bytes, len) &&
        cursor_fixed(&in, CHECKSUM_BYTES) == record_checksum(stream, head, parcel))
        return parcel;
    free(parcel);
    return NULL;
}

/* The next place where a record may start, or `end`. A block that cannot be read is passed over. */
static uint64_t find_magic(int fd, uint64_t offset, uint64_t end)
{
    uint8_t block[4096];

    for (; offset < end; offset += sizeof block - (RECORD_MAGIC_BYTES - 1)) {
        ssize_t len = pread(fd, block, MIN(sizeof block, end - offset), (off_t)offset);
        const uint8_t *found = len > 0 ? memmem(block, (size_t)len, RECORD_MAGIC, RECORD_MAGIC_BYTES) : NULL;

        if (found)
            return offset + (uint64_t)(found - block);
    }
    return end;
}

struct parcel *spool_file_read_record(int fd, const struct stream_id *stream, uint64_t *offset, uint64_t end,
                                      uint64_t *damaged_bytes)
{
    while (*offset < end) {
        struct parcel *parcel = read_record_at(fd, stream, *offset, end);

        if (parcel) {
            *offset += SPOOL_RECORD_HEAD_BYTES + parcel->len;
            return parcel;
        }

        uint64_t next = find_magic(fd, *offset + 1, end);

        *damaged_bytes += next - *offset;
        *offset = next;
    }
    return NULL;
}
