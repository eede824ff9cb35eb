/* DELETE /api/v1/series. The writer takes it a day at a time, with collectors' batches in between. */
#pragma once

#include "server/api/call.h"

/* Calls `done` on the loop's thread, with the answer in `call`, whose parameters route_delete() has checked. */
void deletion_start(struct call *call, void (*done)(void *context), void *context);
