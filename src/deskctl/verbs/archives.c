/* States and images as files, to take to another host. */
#include <errno.h>
#include <string.h>

#include <deskd/id.h>

#include "verb.h"

/* clang-format off */
#define NO_IMAGE_OPTION \
    {"no-image", VALUE_FLAG, .local = true, .help = "Leave out the built image under it, which the other host must have"}
/* clang-format on */
#define EXPORT_DETAILS "The file appears whole or not at all, and only you can read it. A FILE of - is standard output."
#define IMPORT_DETAILS "For the operator. A FILE of - is standard input. A repeat stores nothing twice."

static int run_export(Command *command)
{
    AUTO_FREE char *route = verb_path(command, command->verb->route);
    AUTO_FREE char *default_path = text_new("%s.tar.zst", command->operands[0]);
    const char *path = command->operands[1] ? command->operands[1] : default_path;
    if (command_has(command, "no-image"))
        json_object_set_new(command->fields, "image", json_false());

    const SavedFile file = {path, .mode = 0600, .durable = true, .refuses_terminal = true};
    json_decref(api_fetch_file(command, route, command->fields, &file));
    if (!command->operands[1]) {
        json_auto_t *answer = json_pack("{s:s}", "path", path);
        verb_print(command, answer);
    }
    return STATUS_DONE;
}

const Verb verb_state_export = {
    .name = "state export",
    .operands = "STATE [FILE]",
    .options = {NO_IMAGE_OPTION},
    .summary = "Write a state and its image to one file",
    .details = EXPORT_DETAILS "\nWithout FILE, it writes STATE.tar.zst and prints that name.",
    .example = "deskctl state export \"$state\" - | ssh other deskctl state import -",
    .route = {"GET", STATE, "/archive"},
    .print = print_path,
    .run = run_export,
};

const Verb verb_image_export = {
    .name = "image export",
    .operands = "NAME [FILE]",
    .options = {NO_IMAGE_OPTION},
    .summary = "Write an image to one file",
    .details = EXPORT_DETAILS "\nWithout FILE, it writes NAME.tar.zst and prints that name.",
    .example = "deskctl image export office - | ssh other deskctl image import -",
    .route = {"GET", IMAGE, "/archive"},
    .print = print_path,
    .run = run_export,
};

static int run_import(Command *command)
{
    const char *path = command->operands[0];
    FILE *archive = text_equal(path, "-") ? stdin : fopen(path, "re");
    if (!archive)
        exit_failed(command, "cannot read %s: %s", path, strerror(errno));
    if (isatty(fileno(archive)))
        exit_usage(command, "an archive cannot come from a terminal; name a file, or pipe one in");

    AUTO_RESPONSE Response response = {0};
    api_transfer(command, "POST", "/v1/archives", NULL, &(Transfer){.upload = archive}, &response);
    fclose(archive);
    verb_print(command, response.json);
    return STATUS_DONE;
}

/* Prints what a start takes. The archive decides which kind that is, whichever verb sent it. */
static void print_imported(Command *command, const json_t *record)
{
    bool is_state = id_is(ID_STATE, field_text(record, "id"));
    print_line("%s", field_text(record, is_state ? "id" : "name"));
    if (is_state != text_equal(command->verb->name, "state import"))
        notice("the archive held %s, and was imported as that", is_state ? "a state" : "an image");
}

const Verb verb_state_import = {
    .name = "state import",
    .operands = "FILE",
    .summary = "Import an exported state and print its id",
    .details = IMPORT_DETAILS,
    .example = "state=$(deskctl --workspace acme state import logged-in.tar.zst)",
    .print = print_imported,
    .run = run_import,
};

const Verb verb_image_import = {
    .name = "image import",
    .operands = "FILE",
    .summary = "Import an exported image and print its name",
    .details = IMPORT_DETAILS,
    .example = "deskctl image import office.tar.zst",
    .print = print_imported,
    .run = run_import,
};
