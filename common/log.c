#include "common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/utf8.h"

void log_line(enum log_level level, const char *format, ...)
{
    static const char *const prefixes[] = {"", "warning: ", "error: "};
    struct buffer line = {0};
    char message[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    buffer_printf(&line, "%s: %s", program_invocation_short_name, prefixes[level]);
    utf8_put_printable(&line, span_of_text(message));
    buffer_put_byte(&line, '\n');
    fwrite(line.data, 1, line.len, stderr);
    buffer_fini(&line);
}
