#include "common/elf_debug.h"

#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <zlib.h>

#include "common/cursor.h"
#include "common/memory.h"

#define CHUNK_BYTES (64 * KIB)
#define MAX_EMBEDDED_BYTES (64 * MIB)
/* Enough for the dictionary of `xz -9`, of which only as much is touched as the output is long. */
#define MAX_DECODER_BYTES (80 * MIB)

struct search {
    const char *build_id;
    char link[NAME_MAX + 1];
    uint32_t checksum;
    struct elf_file *found;
};

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
    uint64_t size = elf_file_headers(file)->file_size;
    struct buffer chunk = {0};
    uLong checksum = 0;
    uint64_t done = 0;

    for (; done < size && elf_file_read(file, done, MIN(size - done, CHUNK_BYTES), &chunk); done += chunk.len)
        checksum = crc32(checksum, chunk.data, (uInt)chunk.len);
    buffer_fini(&chunk);
    return done == size && checksum == wanted;
}

static bool is_wanted(const struct search *search, const struct elf_file *candidate)
{
    /* A link may well have the name of the stripped file itself. */
    if (!elf_file_section(candidate, ".symtab") && !elf_file_section(candidate, ".debug_info"))
        return false;
    if (*search->build_id)
        return strcmp(search->build_id, elf_file_headers(candidate)->build_id) == 0;
    return has_checksum(candidate, search->checksum);
}

__attribute__((format(printf, 2, 3))) static void try_path(struct search *search, const char *format, ...)
{
    char path[PATH_MAX];
    struct error ignored;
    va_list arguments;

    if (search->found)
        return;

    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);

    struct elf_file *candidate = elf_file_open(path, &ignored);
    if (candidate && is_wanted(search, candidate))
        search->found = candidate;
    else
        elf_file_close(candidate);
}

/* The section holds a file name, its terminator, padding and a CRC-32. */
static bool read_link(const struct elf_file *file, struct search *search)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debuglink");
    struct buffer bytes = {0};

    if (section && section->size > 4 && section->size <= sizeof search->link &&
        elf_file_read(file, section->offset, section->size, &bytes)) {
        struct cursor in = cursor_of(buffer_span(&bytes));
        struct span name = cursor_take(&in, bytes.len - 4);

        snprintf(search->link, sizeof search->link, "%.*s", SPAN_FORMAT(name));
        search->checksum = (uint32_t)cursor_fixed(&in, 4);
    }
    buffer_fini(&bytes);
    return *search->link && !strchr(search->link, '/');
}

struct elf_file *elf_debug_open_separate(const struct elf_file *file, const char *path, struct elf_debug_dirs dirs)
{
    struct search search = {.build_id = elf_file_headers(file)->build_id};

    for (size_t i = 0; i < dirs.count && *search.build_id; i++)
        try_path(&search, "%s/.build-id/%.2s/%s.debug", dirs.items[i], search.build_id, search.build_id + 2);
    if (search.found || !read_link(file, &search))
        return search.found;

    const char *slash = strrchr(path, '/');
    struct span folder = slash ? span_of(path, (size_t)(slash - path)) : span_of_text(".");

    try_path(&search, "%.*s/%s", SPAN_FORMAT(folder), search.link);
    try_path(&search, "%.*s/.debug/%s", SPAN_FORMAT(folder), search.link);
    for (size_t i = 0; i < dirs.count; i++) {
        try_path(&search, "%s/%.*s/%s", dirs.items[i], SPAN_FORMAT(folder), search.link);
        try_path(&search, "%s/%s", dirs.items[i], search.link);
    }
    return search.found;
}

static bool decompress(struct span packed, struct buffer *out)
{
    lzma_stream stream = {.next_in = packed.data, .avail_in = packed.len};
    lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);

    while (result == LZMA_OK && out->len < MAX_EMBEDDED_BYTES) {
        stream.next_out = buffer_reserve(out, CHUNK_BYTES);
        stream.avail_out = CHUNK_BYTES;
        result = lzma_code(&stream, LZMA_FINISH);
        out->len += CHUNK_BYTES - stream.avail_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

struct elf_file *elf_debug_open_embedded(const struct elf_file *file)
{
    const struct elf_section *section = elf_file_section(file, ".gnu_debugdata");
    struct buffer packed = {0};
    struct buffer image = {0};
    struct elf_file *embedded = NULL;
    struct error ignored;

    if (section && section->size <= MAX_EMBEDDED_BYTES &&
        elf_file_read(file, section->offset, section->size, &packed) && decompress(buffer_span(&packed), &image))
        embedded = elf_file_adopt_buffer(&image, &ignored);

    buffer_fini(&packed);
    buffer_fini(&image);
    return embedded;
}
