#include "base.h"

#include <sys/stat.h>

#include <deskd/memory.h>

char *base_overlay_name(unsigned level, char name[NAME_SIZE])
{
    return text_format(name, NAME_SIZE, "overlay-%u", level);
}

size_t base_list(Base base, Layer layers[BASE_MAX_FROZEN + 1])
{
    size_t count = 0;
    if (base.own_memory)
        layers[count++] = layer_named(LAYER_MEMORY);
    for (unsigned level = 0; level < base.frozen_count; level++) {
        layers[count] = (Layer){.role = LAYER_FROZEN};
        base_overlay_name(level, layers[count++].file);
    }
    return count;
}

int base_link(Base base, const char *from, const char *to, Error *error)
{
    Layer layers[BASE_MAX_FROZEN + 1];
    for (size_t i = 0, count = base_list(base, layers); i < count; i++) {
        AUTO_FREE char *old = text_new("%s/%s", from, layers[i].file);
        AUTO_FREE char *new = text_new("%s/%s", to, layers[i].file);
        if (link(old, new) < 0)
            return error_from_errno(error, "cannot link %s into %s", old, to);
    }
    return 0;
}

bool base_can_freeze(Base base, const char *folder, int64_t disk_bytes)
{
    int64_t chain_bytes = 0;
    for (unsigned level = 0; level <= base.frozen_count; level++) {
        char name[NAME_SIZE];
        AUTO_FREE char *path = text_new("%s/%s", folder, base_overlay_name(level, name));
        struct stat status;
        if (stat(path, &status) < 0)
            return false;
        chain_bytes += status.st_size;
    }
    return base.frozen_count < BASE_MAX_FROZEN && chain_bytes <= disk_bytes;
}

int base_identify(Base base, const char *image_id, const char *folder, char name[CHECKSUM_SIZE], Error *error)
{
    Layer layers[BASE_MAX_FROZEN + 1];
    size_t count = base_list(base, layers);
    text_format(name, CHECKSUM_SIZE, "%s", image_id);
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *path = text_new("%s/%s", folder, layers[i].file);
        struct stat status;
        if (stat(path, &status) < 0)
            return error_from_errno(error, "cannot inspect %s", path);
        char chain[3 * NAME_SIZE] = "";
        TEXT_FORMAT(chain, "%s %s %ju", name, layers[i].file, (uintmax_t)status.st_ino);
        checksum_bytes(chain, sizeof(chain), name);
    }
    return 0;
}
