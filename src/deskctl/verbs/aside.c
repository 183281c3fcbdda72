/* Saved states that the database does not name. */
#include "verb.h"

const Verb verb_aside = {
    .name = "aside",
    .summary = "List the states that are set aside",
    .details = "A daemon that starts on an older database sets aside the states and desktops that it does not name. "
               "They take disk until they are taken back or deleted.",
    .example = "deskctl aside",
    .route = {"GET", .path = "/v1/aside"},
    .columns = {{"STATE", "id", cell_plain, LEFT},
                {"WORKSPACE", "workspace", cell_plain, LEFT},
                {"NAME", "name", cell_plain, LEFT},
                {"IMAGE", "image", cell_plain, LEFT},
                {"SIZE", "size_bytes", cell_bytes, RIGHT},
                {"SAVED", "saved_at", cell_time, LEFT},
                {"PROBLEM", "problem", cell_plain, LEFT}},
};

const Verb verb_aside_take_back = {
    .name = "aside take-back",
    .operands = "ASIDE...",
    .options = {{"into", VALUE_TEXT, "WORKSPACE", .help = "Give it to this workspace in place of its own"},
                REASON_OPTION(false)},
    .summary = "Make them saved states again",
    .details = "Each keeps its id, name and labels. Its lifetime and its meter start now, and its workspace's limits "
               "apply.",
    .example = "deskctl aside take-back s-3f9c2a71b0e4",
    .route = {"POST", ASIDE, "/take-back"},
    .run = verb_send_each,
};

const Verb verb_aside_delete = {
    .name = "aside delete",
    .operands = "ASIDE...",
    .summary = "Delete states that are set aside",
    .example = "deskctl aside delete s-3f9c2a71b0e4",
    .route = {"DELETE", ASIDE, ""},
    .run = verb_send_each,
};
