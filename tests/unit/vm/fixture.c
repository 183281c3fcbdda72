#include "fixture.h"

#include <stdio.h>

#include <deskd/log.h>

static char scratch[] = "/tmp/deskd-test.XXXXXX";

void enter_scratch(void)
{
    log_set_threshold(LOG_ERR);
    cr_assert(mkdtemp(scratch));
    cr_assert_eq(chdir(scratch), 0);
}

void leave_scratch(void)
{
    folder_remove(scratch);
}

void write_text(const char *path, const char *text)
{
    FILE *file = memory_checked(fopen(path, "w"));
    fputs(text, file);
    fclose(file);
}

char *read_text(const char *path)
{
    FILE *file = fopen(path, "r");
    cr_assert(file, "cannot open %s", path);
    char *text = NULL;
    size_t capacity = 0;
    cr_assert_gt(getdelim(&text, &capacity, '\0', file), 0);
    fclose(file);
    return text;
}

Manifest sample_manifest(ManifestKind kind)
{
    Manifest manifest = {
        .kind = kind,
        .platform = {.accel = "tcg", .cpu = "x86-64-v2", .machine_type = "pc-i440fx-7.2"},
        .image = {.name = "default",
                  .id = "i-0123456789ab",
                  .family = "fa",
                  .shape = {4, 4096, 1280, 800},
                  .created_at_ms = 1234},
        .recipe = "f00d",
        .kernel_arguments = "root=/dev/vda rw",
    };
    manifest.hardware = hardware_first(&manifest.platform);
    return manifest;
}

void seal_sample(const char *folder, Manifest *manifest)
{
    for (LayerRole role = 0; role < LAYER_ROLE_COUNT; role++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, layer_role_name(role));
        write_text(path, "contents");
    }
    Error error;
    ASSERT_OK(manifest_seal(folder, manifest, false, &error));
}

void publish(const char *name, const char *id)
{
    Error error;
    Manifest manifest = sample_manifest(MANIFEST_IMAGE);
    TEXT_COPY(manifest.image.name, name);
    TEXT_COPY(manifest.image.id, id);
    AUTO_FREE char *folder = images_build_folder("images", id);
    ASSERT_OK(folder_make("images", 0755, &error));
    AUTO_CLOSE int hold = images_begin("images", id, &error);
    ASSERT_OK(hold);
    seal_sample(folder, &manifest);
    ASSERT_OK(images_publish("images", name, id, &error));
}

bool exists(const char *id)
{
    AUTO_FREE char *folder = images_build_folder("images", id);
    return access(folder, F_OK) == 0;
}
