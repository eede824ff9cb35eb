/* Real ELF files to read and to damage: the workloads, which are built before the tests that include this. */
#pragma once

#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "common/elf_file.h"

#define WORKLOAD(name) BUILD_DIR "/workloads/" name

static inline struct buffer elf_sample_bytes(const char *path)
{
    struct buffer bytes = {0};
    struct error err;
    struct elf_file *file = elf_file_open(path, &err);

    assert_ok(file, &err);
    assert_true(elf_file_read(file, 0, elf_file_headers(file)->file_size, &bytes));
    elf_file_close(file);
    return bytes;
}

static inline int elf_sample_descriptor(struct span bytes)
{
    int fd = memfd_create("elf", MFD_CLOEXEC);

    assert_int_equal(write(fd, bytes.data, bytes.len), bytes.len);
    return fd;
}

/* NULL if they are no ELF file. */
static inline struct elf_file *elf_sample_open(struct span bytes)
{
    struct error err;

    return elf_file_adopt_descriptor(elf_sample_descriptor(bytes), &err);
}

/* A copy of `bytes` with a few of those in a range changed, often to the values that break lengths and offsets. */
static inline struct elf_file *elf_sample_damage(struct span bytes, uint64_t offset, uint64_t size,
                                                 struct random *random)
{
    struct buffer copy = {0};

    buffer_put(&copy, bytes);
    for (uint64_t left = 1 + random_below(random, 8); left > 0; left--) {
        const uint8_t values[] = {0, 0x7f, 0xff, (uint8_t)random_next(random), (uint8_t)random_below(random, 24)};

        copy.data[offset + random_below(random, size)] = values[random_below(random, sizeof values)];
    }

    struct elf_file *file = elf_sample_open(buffer_span(&copy));
    buffer_fini(&copy);
    return file;
}
