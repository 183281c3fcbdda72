#include "image.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "arguments.h"
#include "resource.h"

#define BUILDER "deskd-image-build"

static int run_list(Command *command)
{
    static const Column COLUMNS[] = {
        {"IMAGE", "name", cell_plain, LEFT},      {"BUILD", "id", cell_plain, LEFT},
        {"VCPUS", "vcpus", cell_plain, RIGHT},    {"MEMORY", "memory_mib", cell_mib, RIGHT},
        {"SCREEN", "screen", cell_screen, LEFT},  {"SIZE", "size_bytes", cell_bytes, RIGHT},
        {"BUILT", "created_at", cell_time, LEFT}, {0},
    };
    return api_list(command, "/v1/images", COLUMNS);
}

const Verb verb_images = {
    .name = "images",
    .summary = "List images",
    .example = "deskctl images",
    .run = run_list,
};

static int run_delete(Command *command)
{
    return resource_delete_each(command, IMAGE);
}

const Verb verb_image_delete = {
    .name = "image delete",
    .operands = "NAME...",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .summary = "Delete images that nothing uses",
    .example = "deskctl image delete office",
    .run = run_delete,
};

/* The builder checks these values; deskctl only passes them on. */
static const Option BUILD_OPTIONS[] = {
    {.name = "package",
     .type = VALUE_LIST,
     .value = "PACKAGE",
     .help = "Also install this Debian package; may be repeated"},
    {.name = "setup", .type = VALUE_PATH, .value = "SCRIPT", .help = "Run this script in the image as root"},
    {.name = "screen", .value = "WxH", .help = "The screen's size (1280x800)"},
    {.name = "vcpus", .value = "N", .help = "The number of vCPUs (4)"},
    {.name = "memory", .value = "SIZE", .help = "The memory (4G)"},
    {.name = "disk", .value = "SIZE", .help = "The disk's size (16G)"},
    {.name = "minimal", .type = VALUE_FLAG, .help = "Leave out the applications, for a small and quick build"},
    {.name = "mirror", .value = "URL", .help = "The Debian mirror"},
    {.name = "force", .type = VALUE_FLAG, .help = "Build even if nothing changed"},
    {.name = "images-dir",
     .type = VALUE_PATH,
     .value = "DIR",
     .help = "Where images are kept (the daemon's, or " DEFAULT_IMAGES_DIR ")"},
    {.name = "accel", .value = "auto|kvm|tcg", .help = "The accelerator to warm it on (the daemon's, or auto)"},
    {0},
};

/* An image is of use only in the daemon's folder and warmed on its accelerator. */
static int complete_from_daemon(Command *command)
{
    AUTO_RESPONSE Response host = {0};
    Error error;
    bool reached = client_send(&command->client, "GET", "/v1/host", NULL, &host, &error) == 0;
    if (!reached && error.code != ECONNREFUSED)
        return fail(command, "%s; or give both --images-dir and --accel", error.message);
    if (reached && !response_ok(&host))
        return fail(command, "the daemon did not name its images folder (%s); give both --images-dir and --accel",
                    field_text(host.json, "message"));
    if (!reached && !command_has(command, "images-dir"))
        notice("no daemon at %s; building in " DEFAULT_IMAGES_DIR, command->client.socket);

    json_auto_t *defaults =
        json_pack("{s:s, s:s}", "images-dir", reached ? field_text(host.json, "images_dir") : DEFAULT_IMAGES_DIR,
                  "accel", reached ? field_text(host.json, "accel") : "auto");
    json_object_update_missing(command->settings, defaults);
    return STATUS_DONE;
}

static char *find_builder(void)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *beside = self ? text_new("%s/" BUILDER, dirname(self)) : NULL;
    return text_new("%s", beside && access(beside, F_OK) == 0 ? beside : DESKD_LIBEXECDIR "/" BUILDER);
}

static void add_option(json_t *words, const char *name, json_t *value)
{
    json_array_append_new(words, json_sprintf("--%s", name));
    if (json_is_string(value))
        json_array_append(words, value);
}

static json_t *builder_words(const Command *command)
{
    json_t *words = json_array();
    for (const Option *option = BUILD_OPTIONS; option->name; option++) {
        json_t *value = json_object_get(command->settings, option->name);
        if (value && !json_is_array(value))
            add_option(words, option->name, value);
        for (size_t i = 0; i < json_array_size(value); i++)
            add_option(words, option->name, json_array_get(value, i));
    }
    if (command->operand_count > 0)
        json_array_append_new(words, json_string(command->operands[0]));
    return words;
}

static int run_build(Command *command)
{
    char route[ROUTE_SIZE];
    int status =
        command->operand_count > 0 ? resource_route(command, IMAGE, command->operands[0], "", route) : STATUS_DONE;
    if (status == STATUS_DONE && !(command_has(command, "images-dir") && command_has(command, "accel")))
        status = complete_from_daemon(command);
    if (status != STATUS_DONE)
        return status;
    client_close(&command->client);

    AUTO_FREE char *builder = find_builder();
    json_auto_t *words = builder_words(command);
    AUTO_FREE const char **argv = memory_zeroed(json_array_size(words) + 2, sizeof(char *));
    argv[0] = builder;
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i + 1] = json_string_value(json_array_get(words, i));
    execv(builder, (char *const *)argv);
    return fail(command, "cannot run %s: %s", builder, strerror(errno));
}

const Verb verb_image_build = {
    .name = "image build",
    .operands = "[NAME]",
    .max_operands = 1,
    .options = {BUILD_OPTIONS},
    .summary = "Build and warm an image on this host",
    .details = "NAME is \"default\" unless given. An image whose recipe is unchanged is not built again.",
    .example = "sudo deskctl image build office --package libreoffice-calc --screen 1920x1080",
    .run = run_build,
};
