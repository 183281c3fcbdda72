/* deskd.conf */
#pragma once

#include <limits.h>

#include <deskd/admission.h>
#include <deskd/vm.h>

typedef struct Config {
    HostCaps caps;
    Accel accel;
    int64_t spares;
    char images_dir[PATH_MAX];
} Config;

/* The words for each Accel, ending with NULL. */
extern const char *const accel_settings[];

Config config_initial(const char *data_dir);

/* Applies the file at `path`, which is absolute, to `config`. An error names the line, and leaves `config` alone. */
int config_read(const char *path, Config *config, Error *error);
