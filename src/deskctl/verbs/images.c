#include "verb.h"

const Verb verb_publish = {
    .name = "publish",
    .operands = "DESKTOP NAME",
    .options = {IDEMPOTENCY_OPTION},
    .summary = "Make a desktop an image of its workspace, and print the build's id",
    .details = "Desktops of the image begin as this one is now, with its programs open. The desktop runs on. An image "
               "that was published under the name is replaced, and nothing made from it is harmed.",
    .example = "deskctl publish \"$id\" office && deskctl create --image office",
    .route = {"POST", DESKTOP, "/publish"},
    .operands_to = {.type = VALUE_TEXT, .value = "NAME", .field = "name"},
    .print = print_id,
};

/* No workspace has brackets in its name. */
static char *cell_owner(const json_t *image, const char *field)
{
    return *field_text(image, field) ? cell_plain(image, field) : text_new("(host)");
}

const Verb verb_images = {
    .name = "images",
    .options = {{"all", VALUE_FLAG, .help = "For the operator: those of every workspace, with their use in all"}},
    .summary = "List the host's images and the workspace's own",
    .details = "DESKTOPS and STATES count those that came from the image. ON names the built image under a published "
               "one.",
    .example = "deskctl images",
    .route = {"GET", .path = "/v1/images"},
    .columns = {{"IMAGE", "name", cell_plain, LEFT},
                {"OWNER", "workspace", cell_owner, LEFT},
                {"BUILD", "id", cell_plain, LEFT},
                {"ON", "published_on", cell_plain, LEFT},
                {"VCPUS", "vcpus", cell_plain, RIGHT},
                {"MEMORY", "memory_mib", cell_mib, RIGHT},
                {"SCREEN", "screen", cell_screen, LEFT},
                {"NETWORK", "has_network", cell_plain, LEFT},
                {"SIZE", "size_bytes", cell_bytes, RIGHT},
                {"DESKTOPS", "desktops", cell_plain, RIGHT},
                {"STATES", "states", cell_plain, RIGHT},
                {"BUILT", "created_at", cell_time, LEFT},
                {"READY", "ready", cell_plain, RIGHT}},
};

const Verb verb_image_set = {
    .name = "image set",
    .operands = "NAME",
    .options = {READY_OPTION(true)},
    .summary = "Keep copies of an image ready",
    .details = "The number is the workspace's own, and holds for whichever image has the name.",
    .example = "deskctl image set office --ready 2",
    .route = {"PATCH", IMAGE, ""},
};

const Verb verb_image_delete = {
    .name = "image delete",
    .operands = "NAME...",
    .options = {{"id", VALUE_TEXT, "BUILD", .help = "Only this build, even if another image of the name hides it"}},
    .summary = "Delete images that nothing uses",
    .details = "A name means the workspace's own image if it has one. Only the operator can delete the host's.",
    .example = "deskctl image delete office",
    .route = {"DELETE", IMAGE, ""},
    .run = verb_send_each,
};
