#include "collector/uplink/resolver.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/memory.h"

struct resolver {
    atomic_int owners; /* The caller and the thread. The last to let go frees it. */
    atomic_bool done;
    int fd;
    struct address address;
    struct addrinfo *list;
    struct error err;
};

static void destroy(struct resolver *resolver)
{
    if (resolver->list)
        freeaddrinfo(resolver->list);
    if (resolver->fd >= 0)
        close(resolver->fd);
    free(resolver);
}

void resolver_free(struct resolver *resolver)
{
    if (resolver && atomic_fetch_sub(&resolver->owners, 1) == 1)
        destroy(resolver);
}

static void *look_up(void *argument)
{
    struct resolver *resolver = argument;

    if (!address_resolve(&resolver->address, &resolver->list, &resolver->err))
        resolver->list = NULL;
    atomic_store(&resolver->done, true);
    eventfd_write(resolver->fd, 1);
    resolver_free(resolver);
    return NULL;
}

struct resolver *resolver_start(const struct address *address, struct error *err)
{
    struct resolver *resolver = memory_new(1, sizeof *resolver);
    pthread_t thread;

    atomic_init(&resolver->owners, 2);
    resolver->address = *address;
    resolver->fd = eventfd(0, EFD_CLOEXEC);

    int failure = resolver->fd < 0 ? errno : pthread_create(&thread, NULL, look_up, resolver);

    if (resolver->fd >= 0 && failure == 0) {
        pthread_detach(thread);
        return resolver;
    }
    errno = failure;
    error_format_errno(err, "look up %s", address->host);
    destroy(resolver);
    return NULL;
}

int resolver_fd(const struct resolver *resolver)
{
    return resolver->fd;
}

bool resolver_is_done(const struct resolver *resolver)
{
    return atomic_load(&resolver->done);
}

const struct addrinfo *resolver_result(const struct resolver *resolver, struct error *err)
{
    if (!resolver->list)
        *err = resolver->err;
    return resolver->list;
}
