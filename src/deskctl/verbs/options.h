/* Options that verbs in several files share. */
#pragma once

#include "verb.h"

/* clang-format off */
#define LABEL_OPTION \
    {.name = "label", .letter = 'l', .type = VALUE_PAIRS, .value = "NAME=VALUE", .field = "labels", \
     .help = "Give it a label; may be repeated"}
#define LABEL_FILTER_OPTION \
    {.name = "label", .letter = 'l', .type = VALUE_PAIRS, .value = "NAME=VALUE", .field = "label", \
     .help = "Only those with this label; may be repeated"}
#define STATUS_FILTER_OPTION \
    {.name = "status", .value = "live|closed|all", .field = "status", .help = "Which to list (live)"}
#define IDEMPOTENCY_OPTION \
    {.name = "idempotency-key", .value = "KEY", .help = "A repeat with the same key gives the first result again"}
#define RUN_FILTER_OPTION \
    {.name = "run", .value = "RUN", .field = "run", .help = "Only those of this run"}
#define WAIT_OPTION \
    {.name = "wait", .type = VALUE_DURATION, .value = "DURATION", .field = "wait", \
     .help = "Queue for room this long before giving up"}
#define REASON_OPTION(is_required) \
    {.name = "reason", .value = "TEXT", .field = "reason", .help = "Why, for the audit", .required = (is_required)}
/* clang-format on */
