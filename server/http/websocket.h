/* A server's WebSockets, on libwebsockets. Its header clashes with llhttp's, so only websocket.c includes it. */
#pragma once

#include "server/http/http.h"
#include "server/http/outbox.h"

struct websocket_hub;

struct websocket_hub *websocket_hub_open(uv_loop_t *loop, const struct http_limits *limits, struct outbox *outbox,
                                         struct error *err);
/* Calls every socket's `closed` now. The loop runs on for a moment, to tell the clients. */
void websocket_hub_close(struct websocket_hub *hub);
/* Once the loop has run dry. */
void websocket_hub_free(struct websocket_hub *hub);

size_t websocket_hub_count(const struct websocket_hub *hub);
/* Takes over `fd` and answers its handshake, which has been read and checked. `early` is what followed that. */
void websocket_hub_adopt(struct websocket_hub *hub, int fd, const char *key, struct span early,
                         const struct websocket_callbacks *callbacks, void *context);
