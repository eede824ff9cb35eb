#include "server/model/selector.h"

#include <ctype.h>

struct parser {
    const char *next; /* After a failure, where the fault lies. */
    struct error *err;
};

static void skip_blanks(struct parser *parser)
{
    while (isspace((unsigned char)*parser->next))
        parser->next++;
}

static bool take(struct parser *parser, const char *token)
{
    size_t len = strlen(token);

    skip_blanks(parser);
    if (strncmp(parser->next, token, len) != 0)
        return false;
    parser->next += len;
    return true;
}

static bool expected(struct parser *parser, const char *what)
{
    return error_set(parser->err, ERROR_INVALID, "expected %s", what);
}

static bool take_word(struct parser *parser, const char *also_allowed, struct buffer *word)
{
    skip_blanks(parser);
    while (isalnum((unsigned char)*parser->next) || (*parser->next && strchr(also_allowed, *parser->next)))
        buffer_put_byte(word, (uint8_t)*parser->next++);
    return word->len > 0;
}

/* Only a quote or a backslash is escaped. Any other backslash stays, so that "web-\d+" means what it seems to. */
static bool parse_string(struct parser *parser, struct buffer *value)
{
    const char *opening = parser->next;
    char quote = *opening;

    if (quote != '"' && quote != '\'')
        return expected(parser, "a value in quotes");

    for (parser->next++; *parser->next != quote; parser->next++) {
        if (*parser->next == '\0') {
            parser->next = opening;
            return error_set(parser->err, ERROR_INVALID, "this quote is never closed");
        }
        if (*parser->next == '\\' && (parser->next[1] == quote || parser->next[1] == '\\'))
            parser->next++;
        buffer_put_byte(value, (uint8_t)*parser->next);
    }
    parser->next++;
    return true;
}

/* Where in the quoted text the value's byte `offset` was written. */
static const char *locate_in_string(const char *opening, size_t offset)
{
    const char *next = opening + 1;

    for (; offset > 0; offset--)
        next += *next == '\\' && (next[1] == *opening || next[1] == '\\') ? 2 : 1;
    return next;
}

static bool parse_matcher(struct parser *parser, struct matcher *matcher)
{
    if (!take_word(parser, "_.", &matcher->name))
        return expected(parser, "a label's name or }");

    skip_blanks(parser);
    matcher->negated = *parser->next == '!';
    bool is_pattern = take(parser, "=~") || take(parser, "!~");
    if (!is_pattern && !take(parser, "=") && !take(parser, "!="))
        return expected(parser, "=, !=, =~ or !~");

    skip_blanks(parser);
    const char *opening = parser->next;
    if (!parse_string(parser, &matcher->value))
        return false;

    if (is_pattern) {
        size_t offset;

        matcher->pattern = pattern_new(buffer_span(&matcher->value), PATTERN_WHOLE, &offset, parser->err);
        if (!matcher->pattern) {
            parser->next = locate_in_string(opening, MIN(offset, matcher->value.len));
            return false;
        }
    }
    return true;
}

static bool parse_selector(struct parser *parser, struct selector *selector)
{
    struct matcher service = {0};

    if (take_word(parser, "_.-", &service.value)) {
        buffer_put_text(&service.name, "service");
        *array_push(&selector->matchers) = service;
    }

    bool braced = take(parser, "{");
    while (braced && !take(parser, "}")) {
        if (selector->matchers.count == SELECTOR_MAX_MATCHERS)
            return error_set(parser->err, ERROR_INVALID, "at most %d matchers are allowed", SELECTOR_MAX_MATCHERS);

        struct matcher *matcher = array_push(&selector->matchers);
        *matcher = (struct matcher){0};
        if (!parse_matcher(parser, matcher))
            return false;
        if (!take(parser, ",") && *parser->next != '}')
            return expected(parser, ", or }");
    }

    skip_blanks(parser);
    return *parser->next == '\0' || expected(parser, braced ? "nothing after }" : "{, as in {service=\"api\"}");
}

bool selector_parse(struct selector *selector, const char *text, size_t *position, struct error *err)
{
    struct parser parser = {.next = text, .err = err};

    *selector = (struct selector){0};
    bool ok = parse_selector(&parser, selector);
    *position = (size_t)(parser.next - text);
    return ok;
}

void selector_fini(struct selector *selector)
{
    for (size_t i = 0; i < selector->matchers.count; i++) {
        buffer_fini(&selector->matchers.items[i].name);
        buffer_fini(&selector->matchers.items[i].value);
        pattern_free(selector->matchers.items[i].pattern);
    }
    array_fini(&selector->matchers);
}

void selector_set_deadline(struct selector *selector, const struct deadline *deadline)
{
    for (size_t i = 0; i < selector->matchers.count; i++) {
        if (selector->matchers.items[i].pattern)
            pattern_set_deadline(selector->matchers.items[i].pattern, deadline);
    }
}

bool selector_is_label_name(const char *text)
{
    struct parser parser = {.next = text};
    struct buffer name = {0};
    bool is_name = take_word(&parser, "_.", &name) && name.len == strlen(text);

    buffer_fini(&name);
    return is_name;
}

void matcher_put_equal(struct buffer *out, struct span name, struct span value)
{
    buffer_put(out, name);
    buffer_put_text(out, "=\"");
    for (size_t i = 0; i < value.len; i++) {
        if (value.data[i] == '"' || value.data[i] == '\\')
            buffer_put_byte(out, '\\');
        buffer_put_byte(out, value.data[i]);
    }
    buffer_put_byte(out, '"');
}

bool matcher_accepts(const struct matcher *matcher, struct span value)
{
    bool same =
        matcher->pattern ? pattern_matches(matcher->pattern, value) : span_equal(buffer_span(&matcher->value), value);

    return same != matcher->negated;
}

bool matcher_is_for_service(const struct matcher *matcher)
{
    return span_is(buffer_span(&matcher->name), "service");
}

bool selector_accepts_service(const struct selector *selector, struct span service)
{
    for (size_t i = 0; i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];

        if (matcher_is_for_service(matcher) && !matcher_accepts(matcher, service))
            return false;
    }
    return true;
}

bool selector_check(const struct selector *selector, struct error *err)
{
    for (size_t i = 0; i < selector->matchers.count; i++) {
        const struct matcher *matcher = &selector->matchers.items[i];

        if (matcher->pattern && !pattern_check(matcher->pattern, err))
            return error_prefix(err, "label %.*s", SPAN_FORMAT(buffer_span(&matcher->name)));
    }
    return true;
}
