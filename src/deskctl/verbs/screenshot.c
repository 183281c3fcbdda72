#include <errno.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "resource.h"

static const char *format_of(const char *path)
{
    const char *extension = strrchr(path, '.');
    if (text_equal(path, "-") || (extension && strcasecmp(extension, ".png") == 0))
        return "png";
    if (extension && (strcasecmp(extension, ".jpg") == 0 || strcasecmp(extension, ".jpeg") == 0))
        return "jpeg";
    return NULL;
}

static bool write_file(const char *path, const Response *picture)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = fwrite(picture->bytes, 1, picture->size, file) == picture->size;
    return fclose(file) == 0 && written;
}

static int deliver(const Command *command, const char *path, const Response *picture)
{
    if (text_equal(path, "-")) {
        fwrite(picture->bytes, 1, picture->size, stdout);
        return STATUS_DONE;
    }
    if (!write_file(path, picture))
        return fail(command, "cannot write %s: %s", path, strerror(errno));

    size_t length;
    AUTO_FREE char *name = text_from_bytes(path, strlen(path), &length);
    json_auto_t *result =
        json_pack("{ss sI sb}", "path", name, "size_bytes", (json_int_t)picture->size, "settled", picture->is_settled);
    if (command->json)
        print_json(result);
    else
        print_line("%s", name);
    return STATUS_DONE;
}

static int run(Command *command)
{
    char route[ROUTE_SIZE];
    int status = resource_route(command, DESKTOP, command->operands[0], "/screenshot", route);
    if (status != STATUS_DONE)
        return status;

    const char *output = field_text(command->settings, "output");
    AUTO_FREE char *path = *output ? text_new("%s", output) : text_new("%s.png", command->operands[0]);
    const char *format = format_of(path);
    if (!format)
        return fail_usage(command, "--output: \"%s\" does not end in .png, .jpg or .jpeg", path);
    if (text_equal(path, "-") && isatty(STDOUT_FILENO))
        return fail_usage(command, "--output: standard output is a terminal; redirect it or name a file");
    json_object_set_new(command->fields, "format", json_string(format));

    AUTO_RESPONSE Response picture = {0};
    status = api_fetch_bytes(command, "GET", route, command->fields, &picture);
    if (status == STATUS_DONE && field_integer(command->fields, "settle") > 0 && !picture.is_settled)
        notice("the desktop had not come to rest");
    return status != STATUS_DONE ? status : deliver(command, path, &picture);
}

static const Option OPTIONS[] = {
    {.name = "output",
     .letter = 'o',
     .type = VALUE_PATH,
     .value = "FILE",
     .help = "A .png or .jpg file, or - for standard output (DESKTOP.png)"},
    {.name = "width", .type = VALUE_INTEGER, .value = "PIXELS", .field = "width", .help = "Scale it to this width"},
    {.name = "settle",
     .type = VALUE_DURATION,
     .value = "DURATION",
     .field = "settle",
     .help = "Wait up to this long for the desktop to come to rest (0s)"},
    {0},
};

const Verb verb_screenshot = {
    .name = "screenshot",
    .operands = "DESKTOP",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OPTIONS},
    .summary = "Write a desktop's screen to a file",
    .example = "deskctl screenshot \"$id\" -o screen.jpg --width 640",
    .run = run,
};
