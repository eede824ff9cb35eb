#include "server/cli/output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/memory.h"
#include "server/cli/text.h"

static bool write_all(int fd, struct span bytes)
{
    while (bytes.len > 0) {
        ssize_t written = write(fd, bytes.data, bytes.len);

        /* Another program may have left a shared pipe non-blocking. */
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return false;
        else if (written > 0)
            bytes = span_of(bytes.data + written, bytes.len - (size_t)written);
    }
    return true;
}

static bool write_stream(int fd, struct span bytes)
{
    struct buffer safe = {0};

    if (!isatty(fd))
        return write_all(fd, bytes);

    for (size_t at = 0; at < bytes.len;) {
        const uint8_t *newline = memchr(bytes.data + at, '\n', bytes.len - at);
        size_t len = newline ? (size_t)(newline - bytes.data) - at : bytes.len - at;

        text_put(&safe, span_of(bytes.data + at, len));
        buffer_put_byte(&safe, '\n');
        at += len + 1;
    }

    bool ok = write_all(fd, buffer_span(&safe));
    buffer_fini(&safe);
    return ok;
}

static bool write_in_place(const char *path, struct span bytes)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);

    if (fd < 0)
        return false;

    bool ok = write_stream(fd, bytes);
    return close(fd) == 0 && ok;
}

/* Leaves errno as the failure set it. */
static bool replace_file(const char *path, mode_t mode, struct span bytes)
{
    const char *name = basename(path);
    char *temporary = memory_format("%.*s.stackwell-XXXXXX", (int)(name - path), path);
    int fd = mkostemp(temporary, O_CLOEXEC);
    bool ok =
        fd >= 0 && write_all(fd, bytes) && fchmod(fd, mode) == 0 && fsync(fd) == 0 && rename(temporary, path) == 0;
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !ok)
        unlink(temporary);
    free(temporary);
    errno = cause;
    return ok;
}

static bool write_file(const char *path, struct span bytes)
{
    struct stat earlier;
    bool exists = stat(path, &earlier) == 0;
    sigset_t all, before;

    /* A device or a pipe cannot be replaced. */
    if (exists && !S_ISREG(earlier.st_mode))
        return write_in_place(path, bytes);

    mode_t mask = umask(0);
    umask(mask);
    char *behind_links = exists ? realpath(path, NULL) : NULL;

    /* Ctrl-C waits, so that no temporary file is left. */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    bool ok = replace_file(behind_links ? behind_links : path, exists ? earlier.st_mode & 0777 : 0666 & ~mask, bytes);
    sigprocmask(SIG_SETMASK, &before, NULL);

    free(behind_links);
    return ok;
}

bool output_write(const char *path, struct span bytes, struct error *err)
{
    /* A full quota must fail a write, not end the process. */
    signal(SIGXFSZ, SIG_IGN);

    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return write_stream(STDOUT_FILENO, bytes) || error_set_errno(err, "cannot write the output");
    return write_file(path, bytes) || error_set_errno(err, "cannot write %s", path);
}

size_t output_width(void)
{
    struct winsize size;

    return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
