/* Turns one connection's bytes into requests, with llhttp. It has no socket and no clock. */
#pragma once

#include "server/http/request.h"

struct http_parser;

enum http_parser_event {
    HTTP_PARSER_HUNGRY,  /* All the input is used up. */
    HTTP_PARSER_HEAD,    /* A request's headers are complete. Feed again, even without more input. */
    HTTP_PARSER_REQUEST, /* A request is complete or refused. Take it. Nothing can follow a refused one. */
};

/* Borrows `limits`. */
struct http_parser *http_parser_new(const struct http_limits *limits);
void http_parser_free(struct http_parser *parser);

/* Removes from `input` what it has read. */
enum http_parser_event http_parser_feed(struct http_parser *parser, struct span *input);
/* The request in progress, which may be blank. */
struct http_request *http_parser_request(struct http_parser *parser);
/* The same, but the caller owns it, and the next request begins. */
struct http_request *http_parser_take(struct http_parser *parser);
