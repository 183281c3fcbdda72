/* From a request to its handler, in this order: route, caller, query, body, idempotency key, images, target, fields. */
#pragma once

#include "request.h"

/* The parameters that a route has because of its flags. */
extern const Field workspace_parameter[], touch_parameter[];

/* An HttpServer's callbacks. The context is the Api, and the owner a Request. */
void *dispatch_begin(void *context, HttpRequest *http, const char *method, const char *path);
void dispatch_cancel(void *owner);
