#include "verb.h"

const Verb verb_pause = {
    .name = "pause",
    .operands = "DESKTOP...",
    .summary = "Store desktops and free their slots",
    .details = "Each keeps its id, and its lifetime stands still. Using it resumes it. One that stays paused for the "
               "limit pause_ttl closes.",
    .example = "deskctl pause \"$id\"",
    .route = {"POST", DESKTOP, "/pause"},
    .run = verb_send_each,
};

const Verb verb_resume = {
    .name = "resume",
    .operands = "DESKTOP...",
    .options = {WAIT_OPTION, PRIORITY_OPTION},
    .summary = "Have paused desktops go on",
    .details = "Each needs room, as a start does. One that is refused stays paused.",
    .example = "deskctl resume \"$id\" --wait 10m",
    .route = {"POST", DESKTOP, "/resume"},
    .run = verb_send_each,
};
