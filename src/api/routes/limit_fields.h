/* Limits in JSON. A workspace's, its ceilings and a key's all go by the names of the one table. */
#pragma once

#include <deskd/admission.h>

#include "../form.h"

typedef enum LimitsOf {
    LIMITS_OF_WORKSPACE,
    LIMITS_OF_CEILINGS, /* where "tier" hands a value back to the tier */
    LIMITS_OF_KEY,      /* only those that a key can have */
} LimitsOf;

/* Changes the limits that `fields` names. */
void limits_read_fields(Fields *fields, LimitsOf whose, Limits *limits);
/* The same for the object in the member `name`, if there is one. */
void limits_read_member(Fields *body, const char *name, LimitsOf whose, Limits *limits);

/* Views of Limits. They leave out those that are FROM_TIER. */
json_t *show_limits(const void *subject);
json_t *show_key_limits(const void *subject);
json_t *show_ceiling_changes(const void *subject);
/* A view of one limit's int64_t. */
json_t *show_limit(const void *subject);
json_t *show_used(const Account *it, LimitsOf whose);
