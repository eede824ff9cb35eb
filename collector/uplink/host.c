#include "collector/uplink/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/random.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/hash.h"

struct moment host_now(void)
{
    /* Being preempted between the two clocks would look like a step. CLOCK_BOOTTIME runs on through a suspend. */
    for (int attempt = 1;; attempt++) {
        int64_t before_us = clock_read_us(CLOCK_BOOTTIME);
        int64_t wall_us = clock_wall_us();
        int64_t after_us = clock_read_us(CLOCK_BOOTTIME);

        if (after_us - before_us < US_PER_MS || attempt == 5)
            return (struct moment){.steady_us = after_us, .base_us = wall_us - after_us};
    }
}

/* Empty if the file cannot be read. */
static void read_text(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t len = fd < 0 ? 0 : read(fd, text, size - 1);

    text[len > 0 ? len : 0] = '\0';
    if (fd >= 0)
        close(fd);
}

uint64_t host_boot(void)
{
    char id[64];

    /* Without the id, no other run is taken to share this one's boot. */
    read_text("/proc/sys/kernel/random/boot_id", id, sizeof id);
    return id[0] ? hash_bytes(span_of_text(id), 0) : (uint64_t)clock_wall_us();
}

bool host_random(void *bytes, size_t len, struct error *err)
{
    return getrandom(bytes, len, 0) == (ssize_t)len || error_set_errno(err, "get random bytes");
}

void host_describe_process(struct wire_status *status)
{
    char pages[128];

    read_text("/proc/self/statm", pages, sizeof pages);

    const char *resident = strchr(pages, ' ');

    status->resident_bytes = resident ? strtoull(resident, NULL, 10) * (uint64_t)sysconf(_SC_PAGESIZE) : 0;
    status->cpu_us = (uint64_t)clock_read_us(CLOCK_PROCESS_CPUTIME_ID);
}
