#pragma once

#include "request.h"

/* Turns the request's `body_text` into its `body`, or fills its refusal and returns false. */
bool body_parse(Request *request);
