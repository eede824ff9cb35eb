#include <fcntl.h>
#include <unistd.h>

#include "common/address.h"
#include "common/memory.h"
#include "tests/unit/unit.h"

static void expect_parts(const char *text, const char *host, uint16_t port)
{
    struct address address;
    struct error err;

    assert_ok(address_parse(text, &address, &err), &err);
    assert_string_equal(address.host, host);
    assert_int_equal(address.port, port);
}

static void an_address_is_a_host_and_a_port(void **state)
{
    (void)state;
    expect_parts("127.0.0.1:0", "127.0.0.1", 0);
    expect_parts("profiles.example:65535", "profiles.example", 65535);
    expect_parts("[::1]:80", "::1", 80);
}

static void anything_else_is_refused_with_an_example(void **state)
{
    char *long_host = memory_format("%0256d:80", 0);
    const char *bad[] = {"",      "host",       "host:",   ":80",       "[]:80",          "::1:80",
                         "[::1]", "host:65536", "host:-1", "host:http", "http://host:80", long_host};

    (void)state;
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct address address;
        struct error err;

        assert_false(address_parse(bad[i], &address, &err));
        assert_int_equal(err.code, ERROR_INVALID);
        assert_contains(err.message, "is not HOST:PORT, such as");
    }
    free(long_host);
}

static void a_listener_is_reached_at_the_address_it_reports(void **state)
{
    char text[ADDRESS_TEXT_BYTES];
    char peer[ADDRESS_TEXT_BYTES];
    struct address address;
    struct addrinfo *list;
    struct error err;
    int listener = address_listen("127.0.0.1:0", &err);
    int client = socket(AF_INET, SOCK_STREAM, 0);

    (void)state;
    assert_ok(listener >= 0, &err);
    assert_true(fcntl(listener, F_GETFL) & O_NONBLOCK);
    assert_true(fcntl(listener, F_GETFD) & FD_CLOEXEC);
    address_of_peer(client, peer);
    assert_string_equal(peer, "unknown");

    address_of_socket(listener, text);
    assert_ok(address_parse(text, &address, &err) && address_resolve(&address, &list, &err), &err);
    assert_int_equal(connect(client, list->ai_addr, list->ai_addrlen), 0);
    address_of_peer(client, peer);
    assert_string_equal(peer, text);

    freeaddrinfo(list);
    close(client);
    close(listener);
}

static void a_port_in_use_is_named(void **state)
{
    char text[ADDRESS_TEXT_BYTES];
    struct error err;
    int listener = address_listen("127.0.0.1:0", &err);

    (void)state;
    assert_ok(listener >= 0, &err);
    address_of_socket(listener, text);
    assert_int_equal(address_listen(text, &err), -1);
    assert_contains(err.message, text);
    assert_contains(err.message, "in use");
    close(listener);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_is_a_host_and_a_port),
        cmocka_unit_test(anything_else_is_refused_with_an_example),
        cmocka_unit_test(a_listener_is_reached_at_the_address_it_reports),
        cmocka_unit_test(a_port_in_use_is_named),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
