/* cmocka with the headers it needs before it, and what every unit test shares. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "common/error.h"
#include "common/random.h"

/* Fails with the error's own message. */
#define assert_ok(call, err)                                      \
    do {                                                          \
        if (!(call))                                              \
            unit_fail(__FILE__, __LINE__, #call, (err)->message); \
    } while (0)

#define assert_contains(text, part)                        \
    do {                                                   \
        if (!strstr((text), (part)))                       \
            unit_fail(__FILE__, __LINE__, (part), (text)); \
    } while (0)

__attribute__((noreturn)) static inline void unit_fail(const char *file, int line, const char *wanted, const char *got)
{
    print_error("%s: %s\n", wanted, got);
    _fail(file, line);
    abort();
}

/* The generator of a property test. STACKWELL_TEST_SEED tries another seed. */
static inline struct random unit_random(void)
{
    const char *text = getenv("STACKWELL_TEST_SEED");
    unsigned long long seed = text ? strtoull(text, NULL, 10) : 1;

    print_message("seed %llu\n", seed);
    return (struct random){seed};
}
