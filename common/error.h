/* A function that can fail returns false and fills one of these. Each layer adds what it knows; the top one logs. */
#pragma once

#include <stdbool.h>

enum error_code {
    ERROR_NONE,
    ERROR_INVALID, /* The input is malformed; sending it again cannot help. */
    ERROR_NOT_FOUND,
    ERROR_DENIED,
    ERROR_LIMIT,       /* The input is well formed, but beyond a stated bound. */
    ERROR_UNAVAILABLE, /* Not now: busy, locked or out of space. */
    ERROR_IO,
    ERROR_CORRUPT, /* Our own stored data is damaged. */
    ERROR_VERSION, /* Written by a newer release. */
    ERROR_CANCELLED,
};

struct error {
    enum error_code code;
    char message[512];
};

__attribute__((format(printf, 3, 4))) void error_format(struct error *err, enum error_code code, const char *format,
                                                        ...);
__attribute__((format(printf, 2, 3))) void error_format_errno(struct error *err, const char *format, ...);
__attribute__((format(printf, 2, 3))) void error_format_prefix(struct error *err, const char *format, ...);

static inline bool error_failure(void)
{
    return false;
}

/* All three give false, for `return error_set(...)`. They are macros so that static analysis can see that. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), error_failure())
/* "MESSAGE: No such file or directory", with the code that fits errno. */
#define error_set_errno(err, ...) (error_format_errno(err, __VA_ARGS__), error_failure())
/* Puts "CONTEXT: " before the message. */
#define error_prefix(err, ...) (error_format_prefix(err, __VA_ARGS__), error_failure())
