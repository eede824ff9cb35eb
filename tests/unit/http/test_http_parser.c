#include "server/http/parser.h"
#include "tests/unit/http/rig.h"

#define UPGRADE "Host: test\r\nConnection: keep-alive, Upgrade\r\nUpgrade: WebSocket\r\n"

static const struct http_limits limits = {.head_bytes = 4 * KIB, .body_bytes = 100};

static const char busy_request[] = "POST /a%20b+c?x=1&y=a+b%26&&x=%7b%7D&flag HTTP/1.1\r\n"
                                   "Host: test\r\nX-Empty:\r\nx-padded: \t one two \t\r\n"
                                   "Transfer-Encoding: Chunked\r\n\r\n"
                                   "3;name=value\r\nabc\r\n2\r\nde\r\n0\r\nX-Trailer: late\r\n\r\n";

/* The first request, or NULL if it is incomplete. */
static struct http_request *parse_in_pieces(struct span text, size_t piece_bytes)
{
    struct http_parser *parser = http_parser_new(&limits);
    enum http_parser_event event = HTTP_PARSER_HUNGRY;

    for (size_t at = 0; at < text.len && event == HTTP_PARSER_HUNGRY; at += piece_bytes) {
        struct span piece = span_of(text.data + at, MIN(piece_bytes, text.len - at));

        do
            event = http_parser_feed(parser, &piece);
        while (event == HTTP_PARSER_HEAD);
    }

    struct http_request *request = event == HTTP_PARSER_REQUEST ? http_parser_take(parser) : NULL;
    http_parser_free(parser);
    return request;
}

static struct http_request *parse(const char *text)
{
    struct http_request *request = parse_in_pieces(span_of_text(text), strlen(text));

    if (!request)
        unit_fail(__FILE__, __LINE__, "incomplete", text);
    return request;
}

static void expect_refusal(const char *text, int status, const char *part)
{
    struct http_request *request = parse(text);

    assert_contains(request->refusal.message, part);
    assert_int_equal(request->refusal.status, status);
    http_request_free(request);
}

static void a_request_reads_the_same_however_it_is_cut(void **state)
{
    (void)state;
    for (size_t piece_bytes = 1; piece_bytes < sizeof busy_request; piece_bytes++) {
        struct http_request *request = parse_in_pieces(span_of_text(busy_request), piece_bytes);

        assert_non_null(request);
        assert_string_equal(http_method(request), "POST");
        assert_string_equal(http_path(request), "/a b+c");
        assert_string_equal(http_parameter(request, "x", 0), "1");
        assert_string_equal(http_parameter(request, "x", 1), "{}");
        assert_null(http_parameter(request, "x", 2));
        assert_null(http_parameter(request, "X", 0));
        assert_string_equal(http_parameter(request, "y", 0), "a b&");
        assert_string_equal(http_parameter(request, "flag", 0), "");
        assert_string_equal(http_header(request, "X-EMPTY"), "");
        assert_string_equal(http_header(request, "X-Padded"), "one two");
        assert_null(http_header(request, "X-Trailer"));
        assert_true(span_is(http_body(request), "abcde"));
        http_request_free(request);
    }
}

static void no_truncation_is_taken_for_a_request(void **state)
{
    (void)state;
    for (size_t len = 1; len < strlen(busy_request); len++)
        assert_null(parse_in_pieces(span_of(busy_request, len), len));
}

static void a_damaged_request_is_refused_or_whole(void **state)
{
    struct random random = unit_random();
    unsigned refused = 0;

    (void)state;
    for (int round = 0; round < 20000; round++) {
        char text[sizeof busy_request];

        memcpy(text, busy_request, sizeof text);
        for (int i = 0; i < 2; i++)
            text[random_below(&random, sizeof text - 1)] = (char)random_next(&random);

        struct http_request *request = parse_in_pieces(span_of(text, sizeof text - 1), 1 + random_below(&random, 64));
        if (request && request->refusal.status) {
            refused++;
        } else if (request) {
            assert_int_equal(http_path(request)[0], '/');
            assert_null(http_header(request, "X-Absent"));
            assert_null(http_parameter(request, "absent", 0));
        }
        http_request_free(request);
    }
    assert_in_range(refused, 1, 19999);
}

static void a_whole_url_gives_its_path(void **state)
{
    struct http_request *with_path = parse(GET("http://test:80/a/b?x=1"));
    struct http_request *without = parse(GET("http://test?x=1"));

    (void)state;
    assert_string_equal(http_path(with_path), "/a/b");
    assert_string_equal(http_path(without), "/");
    assert_string_equal(http_parameter(without, "x", 0), "1");
    http_request_free(with_path);
    http_request_free(without);
}

static void bad_requests_are_refused_with_their_cause(void **state)
{
    (void)state;
    expect_refusal("\x16\x03\x01\x02", 400, "not valid HTTP");
    expect_refusal("GET / HTTP/2.0\r\nHost: test\r\n\r\n", 505, "HTTP/1.1");
    expect_refusal("GET / HTTP/1.1\r\n\r\n", 400, "Host");
    expect_refusal("GET / HTTP/1.1\r\nHost: a\r\nHost: b\r\n\r\n", 400, "Host");
    expect_refusal("CONNECT test:80 HTTP/1.1\r\nHost: test\r\n\r\n", 400, "path");
    expect_refusal(GET("/a%00"), 400, "path");
    expect_refusal(GET("/?query=%zz"), 400, "query: ");
    expect_refusal(GET("/?type=a%00b"), 400, "type: ");
    expect_refusal(GET("/?from=%4"), 400, "from: ");
    expect_refusal(POST("/") "Expect: more\r\n\r\n", 417, "Expect");
}

static void a_body_of_doubtful_length_is_refused(void **state)
{
    (void)state;
    expect_refusal(POST("/") "Content-Length: 1\r\nContent-Length: 2\r\n\r\n", 400, "Content-Length");
    expect_refusal(POST("/") "Content-Length: -1\r\n\r\n", 400, "Content-Length");
    expect_refusal(POST("/") "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", 400, "Content-Length");
    expect_refusal(POST("/") "Transfer-Encoding: gzip, chunked\r\n\r\n", 501, "chunked");
    expect_refusal(POST("/") "Transfer-Encoding: chunked\r\n\r\nxyz\r\n", 400, "chunk size");
}

static void a_handshake_is_checked(void **state)
{
    struct http_request *request =
        parse("GET / HTTP/1.1\r\n" UPGRADE
              "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n");

    (void)state;
    assert_true(http_wants_websocket(request));
    http_request_free(request);

    expect_refusal("POST / HTTP/1.1\r\n" UPGRADE "\r\n", 400, "GET");
    expect_refusal("GET / HTTP/1.1\r\n" UPGRADE "Sec-WebSocket-Version: 8\r\n\r\n", 426, "13");
    expect_refusal("GET / HTTP/1.1\r\n" UPGRADE "Sec-WebSocket-Version: 13\r\n\r\n", 400, "Key");
    expect_refusal("GET / HTTP/1.1\r\n" UPGRADE "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a\r\n\r\n", 400,
                   "Key");
}

/* `status` 0 expects no refusal. */
static void expect_padded(const char *before, const char *pad, size_t count, const char *after, int status)
{
    struct buffer text = {0};

    buffer_put_text(&text, before);
    for (size_t i = 0; i < count; i++)
        buffer_put_text(&text, pad);
    buffer_put_text(&text, after);
    expect_refusal(buffer_text(&text), status, "");
    buffer_fini(&text);
}

static void sizes_are_bounded_exactly(void **state)
{
    size_t room = limits.head_bytes - strlen(POST("/") "X: \r\n\r\n");

    (void)state;
    expect_padded(POST("/") "X: ", "a", room, "\r\n\r\n", 0);
    expect_padded(POST("/") "X: ", "a", room + 1, "\r\n\r\n", 431);
    expect_padded("GET /", "a", limits.head_bytes, "", 414);
    expect_padded("GET /?", "a&", 1024, " HTTP/1.0\r\n\r\n", 0);
    expect_padded("GET /?", "a&", 1025, " HTTP/1.0\r\n\r\n", 414);
    expect_padded(POST("/") "Content-Length: 100\r\n\r\n", "a", 100, "", 0);
    expect_padded(POST("/") "Content-Length: 101\r\n\r\n", "", 0, "", 413);
    expect_padded(POST("/") "Transfer-Encoding: chunked\r\n\r\n64\r\n", "a", 100, "\r\n0\r\n\r\n", 0);
    expect_padded(POST("/") "Transfer-Encoding: chunked\r\n\r\n65\r\n", "a", 101, "\r\n0\r\n\r\n", 413);
}

static void bytes_that_are_not_kept_count_too(void **state)
{
    (void)state;
    expect_padded("", "\r\n", limits.head_bytes, "", 414);
    expect_padded(POST("/") "X:", " ", limits.head_bytes, "", 431);
    expect_padded(POST("/") "Transfer-Encoding: chunked\r\n\r\n1;", "a", 200, "", 413);
    expect_padded(POST("/") "Transfer-Encoding: chunked\r\n\r\n0\r\n", "X: y\r\n", 50, "", 413);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_reads_the_same_however_it_is_cut),
        cmocka_unit_test(no_truncation_is_taken_for_a_request),
        cmocka_unit_test(a_damaged_request_is_refused_or_whole),
        cmocka_unit_test(a_whole_url_gives_its_path),
        cmocka_unit_test(bad_requests_are_refused_with_their_cause),
        cmocka_unit_test(a_body_of_doubtful_length_is_refused),
        cmocka_unit_test(a_handshake_is_checked),
        cmocka_unit_test(sizes_are_bounded_exactly),
        cmocka_unit_test(bytes_that_are_not_kept_count_too),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
