/* One client's socket. It frees itself once closed. */
#pragma once

#include "server/http/server.h"

enum http_admission {
    HTTP_ADMIT,
    HTTP_REFUSE, /* With a 503. */
    HTTP_DROP,
};

/* Takes the connection that waits at the server's listener. */
void http_connection_accept(struct http_server *server, enum http_admission admission);
/* Leaves the server's list at once, and abandons an unanswered request. */
void http_connection_close(struct http_connection *connection);
