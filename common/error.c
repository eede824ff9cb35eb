#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void format_with_cause(struct error *err, const char *cause, const char *format, va_list arguments)
{
    char context[sizeof err->message];

    vsnprintf(context, sizeof context, format, arguments);
    snprintf(err->message, sizeof err->message, "%s%s%s", context, cause ? ": " : "", cause ? cause : "");
}

static enum error_code code_of_errno(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
        return ERROR_NOT_FOUND;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_DENIED;
    case EAGAIN:
    case ENOSPC:
    case EDQUOT:
        return ERROR_UNAVAILABLE;
    default:
        return ERROR_IO;
    }
}

void error_format(struct error *err, enum error_code code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    format_with_cause(err, NULL, format, arguments);
    va_end(arguments);
    err->code = code;
}

void error_format_errno(struct error *err, const char *format, ...)
{
    int number = errno;
    char cause[128];
    va_list arguments;

    va_start(arguments, format);
    format_with_cause(err, strerror_r(number, cause, sizeof cause), format, arguments);
    va_end(arguments);
    err->code = code_of_errno(number);
}

void error_format_prefix(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list arguments;

    va_start(arguments, format);
    format_with_cause(err, cause.message, format, arguments);
    va_end(arguments);
}
