/* An audit entry is the difference between two renderings of a thing, so a new field is audited once it is shown. */
#pragma once

#include "../request.h"

/* The field "reason". The operator's changes require one. */
extern const Field optional_reason[], required_reason[];
/* What it said, or "". */
const char *audit_reason(const Request *request);

/* Takes `before` and `after`: objects, or NULL for a thing that is not there. `workspace` is "" for the host's.
 * The result lasts as long as the request. */
const Audit *audit_of(Request *request, const char *action, const char *workspace, const char *subject, json_t *before,
                      json_t *after);
