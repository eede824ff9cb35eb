#include "server/cli/text.h"

#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <wchar.h>

#include "common/memory.h"
#include "common/utf8.h"
#include "server/model/timestamp.h"

#define ELLIPSIS "\xe2\x80\xa6"
#define LAST_SECOND 253402300799.0

/* The first character of some text, as it will be shown. */
struct glyph {
    size_t len; /* In the text. */
    struct span shown;
    size_t width;
};

static bool is_unsafe(uint32_t code)
{
    bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool breaks_or_reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);

    return is_control || breaks_or_reorders;
}

/* Names are UTF-8 whatever the user's locale says, and wcwidth() knows only the current locale's characters. */
static size_t width_of(uint32_t code)
{
    if (code < 0x80)
        return 1;

    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);

    locale_t before = uselocale(utf8);
    int width = wcwidth((wchar_t)code);
    uselocale(before);
    return width < 0 ? 1 : (size_t)width;
}

static struct glyph glyph_at(struct span text, size_t at)
{
    const uint8_t *bytes = text.data + at;
    size_t len = utf8_character_len(span_of(bytes, text.len - at));
    uint32_t code = len > 1 ? bytes[0] & (0x7f >> len) : bytes[0];

    for (size_t i = 1; i < len; i++)
        code = code << 6 | (bytes[i] & 0x3f);
    if (len == 0 || is_unsafe(code))
        return (struct glyph){MAX(len, 1), span_of_text(UTF8_REPLACEMENT), 1};
    return (struct glyph){len, span_of(bytes, len), width_of(code)};
}

void text_put(struct buffer *out, struct span text)
{
    text_put_fitted(out, text, SIZE_MAX);
}

size_t text_width(struct span text)
{
    size_t width = 0;

    for (size_t at = 0; at < text.len;) {
        struct glyph glyph = glyph_at(text, at);

        width += glyph.width;
        at += glyph.len;
    }
    return width;
}

void text_put_fitted(struct buffer *out, struct span text, size_t width)
{
    size_t whole = text_width(text);
    size_t head_end = whole <= width ? whole : width / 2;
    size_t tail_start = whole <= width ? whole : whole - (width - head_end) + 1;
    bool is_marked = false;

    for (size_t at = 0, column = 0; at < text.len && width > 0;) {
        struct glyph glyph = glyph_at(text, at);

        if (column + glyph.width <= head_end || column >= tail_start) {
            buffer_put(out, glyph.shown);
        } else if (!is_marked) {
            buffer_put_text(out, ELLIPSIS);
            is_marked = true;
        }
        column += glyph.width;
        at += glyph.len;
    }
}

void text_put_caret(struct buffer *out, const char *text, size_t position)
{
    size_t len = 0;

    /* As the server counts: every byte but a continuation starts a character. */
    for (size_t seen = 0; text[len] && (seen < position || (text[len] & 0xc0) == 0x80); len++)
        seen += (text[len] & 0xc0) != 0x80;

    buffer_put_text(out, "  ");
    text_put(out, span_of_text(text));
    buffer_printf(out, "\n  %*s^\n", (int)text_width(span_of(text, len)), "");
}

struct step {
    double size;
    const char *suffix;
};

static const struct step *steps_of(const char *unit)
{
    static const struct step times[] = {{1, " ns"}, {1e3, " us"}, {1e6, " ms"}, {1e9, " s"}, {3600e9, " h"}, {0, NULL}};
    static const struct step sizes[] = {
        {1, " B"}, {0x1p10, " KiB"}, {0x1p20, " MiB"}, {0x1p30, " GiB"}, {0x1p40, " TiB"}, {0x1p50, " PiB"}, {0, NULL},
    };
    static const struct step counts[] = {{1, ""},      {1e3, " k"},  {1e6, " M"}, {1e9, " G"},
                                         {1e12, " T"}, {1e15, " P"}, {0, NULL}};

    return strcmp(unit, "nanoseconds") == 0 ? times : strcmp(unit, "bytes") == 0 ? sizes : counts;
}

struct number_text format_amount(double value, const char *unit)
{
    const struct step *first = steps_of(unit);
    const struct step *step = first;
    struct number_text out = {"0"};

    /* 999.6 ms would round to four digits, so it is 1.00 s. */
    while (step[1].size > 0 && value >= step[1].size * 0.9995)
        step++;
    value /= step->size;

    bool is_whole = step == first && value == floor(value);
    int decimals = is_whole || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
    if (value >= 1e6 || (value > 0 && value < 0.1))
        snprintf(out.text, sizeof out.text, "%.3g%s", value, step->suffix);
    else if (value > 0)
        snprintf(out.text, sizeof out.text, "%.*f%s", decimals, value, step->suffix);
    return out;
}

struct number_text format_share(double share)
{
    struct number_text out;

    if (!(share > 0))
        return (struct number_text){"0%"};
    if (share < 0.0005)
        return (struct number_text){"<0.1%"};
    if (share > 1 - 1e-12)
        return (struct number_text){"100%"};
    snprintf(out.text, sizeof out.text, "%.1f%%", fmin(share * 100, 99.9));
    return out;
}

struct number_text format_change(double base, double change)
{
    struct number_text out;

    if (change == 0)
        return (struct number_text){"0%"};
    if (base <= 0)
        return (struct number_text){"new"};

    double percent = change / base * 100;
    snprintf(out.text, sizeof out.text,
             percent >= 1e6      ? "%+.1e%%"
             : percent >= 999.95 ? "%+.0f%%"
                                 : "%+.1f%%",
             percent);
    return out;
}

struct number_text format_count(int64_t count)
{
    struct number_text out = {0};
    char digits[24];
    int len = snprintf(digits, sizeof digits, "%" PRId64, count);

    for (int i = 0, at = 0; i < len; i++) {
        if (i > 0 && (len - i) % 3 == 0)
            out.text[at++] = ',';
        out.text[at++] = digits[i];
    }
    return out;
}

struct number_text format_time(double unix_seconds)
{
    int64_t time_ms = llround(fmin(fmax(unix_seconds, 0), LAST_SECOND) * 1000);
    struct timestamp_text whole = timestamp_format(time_ms / 1000 * US_PER_SECOND);
    struct number_text out;

    if (time_ms % 1000 == 0)
        snprintf(out.text, sizeof out.text, "%s", whole.text);
    else
        snprintf(out.text, sizeof out.text, "%.*s.%03dZ", (int)strlen(whole.text) - 1, whole.text,
                 (int)(time_ms % 1000));
    return out;
}
