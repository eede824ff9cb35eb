#include "server/model/timestamp.h"

#include <ctype.h>

#include "common/quantity.h"

#define LAST_SECOND INT64_C(253402300799)

/* Exactly `digits` digits, then one of `separators` unless that is empty. */
static bool take_field(const char **text, int digits, const char *separators, int *value)
{
    for (*value = 0; digits > 0; digits--) {
        if (!isdigit((unsigned char)**text))
            return false;
        *value = *value * 10 + *(*text)++ - '0';
    }
    if (!*separators)
        return true;
    return **text && strchr(separators, *(*text)++);
}

static int64_t take_fraction_us(const char **text)
{
    int64_t fraction_us = 0;

    if (**text != '.' || !isdigit((unsigned char)(*text)[1]))
        return 0;
    ++*text;
    for (int64_t scale = US_PER_SECOND / 10; isdigit((unsigned char)**text); scale /= 10)
        fraction_us += (*(*text)++ - '0') * scale;
    return fraction_us;
}

/* A blank stands for a plus here and in "now 5m", since that is what an unescaped one becomes in a URL. */
static bool parse_zone(const char *text, int64_t *offset_s)
{
    int hours, minutes;
    char sign = *text++;

    *offset_s = 0;
    if (sign == 'Z' || sign == 'z')
        return *text == '\0';
    if (sign != '+' && sign != '-' && sign != ' ')
        return false;
    if (!take_field(&text, 2, ":", &hours) || !take_field(&text, 2, "", &minutes) || *text || hours > 23 ||
        minutes > 59)
        return false;
    *offset_s = (sign == '-' ? -60 : 60) * (hours * 60 + minutes);
    return true;
}

static bool parse_rfc3339(const char *text, int64_t *time_us)
{
    struct tm fields = {0};
    int64_t offset_s;

    if (!take_field(&text, 4, "-", &fields.tm_year) || !take_field(&text, 2, "-", &fields.tm_mon) ||
        !take_field(&text, 2, "Tt ", &fields.tm_mday) || !take_field(&text, 2, ":", &fields.tm_hour) ||
        !take_field(&text, 2, ":", &fields.tm_min) || !take_field(&text, 2, "", &fields.tm_sec))
        return false;

    int64_t fraction_us = take_fraction_us(&text);
    if (!parse_zone(text, &offset_s) || fields.tm_hour > 23 || fields.tm_min > 59 || fields.tm_sec > 60)
        return false;

    /* timegm() turns 30 February into March, which gives it away. Seconds are added later, for a leap second's sake. */
    int month = --fields.tm_mon;
    int seconds = fields.tm_sec;
    fields.tm_year -= 1900;
    fields.tm_sec = 0;
    *time_us = (timegm(&fields) + seconds - offset_s) * US_PER_SECOND + fraction_us;
    return fields.tm_mon == month;
}

static bool parse_unix(const char *text, int64_t *time_us)
{
    int64_t seconds = 0;

    if (!isdigit((unsigned char)*text))
        return false;
    for (; isdigit((unsigned char)*text); text++) {
        if (seconds <= LAST_SECOND)
            seconds = seconds * 10 + *text - '0';
    }
    *time_us = seconds * US_PER_SECOND + take_fraction_us(&text);
    return *text == '\0';
}

static bool parse_relative(const char *text, int64_t now_us, int64_t *time_us)
{
    struct error ignored;
    int64_t duration_us = 0;

    if (strncmp(text, "now", 3) != 0)
        return false;
    if (text[3] && (!strchr("+- ", text[3]) || !quantity_parse_duration(text + 4, &duration_us, &ignored)))
        return false;
    *time_us = now_us + (text[3] == '-' ? -duration_us : duration_us);
    return true;
}

bool timestamp_parse(const char *text, int64_t now_us, int64_t *time_us, struct error *err)
{
    if (!parse_relative(text, now_us, time_us) && !parse_unix(text, time_us) && !parse_rfc3339(text, time_us))
        return error_set(err, ERROR_INVALID,
                         "\"%.64s\" is not a time; use Unix seconds, RFC 3339 (2026-03-01T12:00:00Z), now or now-1h",
                         text);
    if (*time_us < 0 || *time_us / US_PER_SECOND > LAST_SECOND)
        return error_set(err, ERROR_INVALID, "\"%.64s\" is outside the years 1970 to 9999; Unix times are in seconds",
                         text);
    return true;
}

struct timestamp_text timestamp_format(int64_t time_us)
{
    struct timestamp_text result;
    time_t seconds = time_us / US_PER_SECOND;
    struct tm fields;

    strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &fields));
    return result;
}
