/* deskd.conf */
#pragma once

#include <limits.h>

#include <deskd/admission.h>
#include <deskd/buffers.h>
#include <deskd/network.h>
#include <deskd/vm.h>

enum {
    URL_SIZE = 256
};

/* The TCP listener. An empty string is a setting that was left out. */
typedef struct RemoteConfig {
    char listen[NAME_SIZE];
    char tls_certificate[PATH_MAX];
    char tls_key[PATH_MAX];
    char public_url[URL_SIZE]; /* without a slash at its end */
} RemoteConfig;

typedef struct Rates {
    int64_t requests_per_second; /* of a key */
    int64_t request_burst;
    int64_t failed_auth_per_second; /* of a source */
    int64_t failed_auth_burst;
    int64_t frames_per_second; /* of a grant */
    int64_t connections_per_source;
    int64_t pending_per_key;
    int64_t pending_per_workspace;
    BufferCaps buffers;
} Rates;

typedef struct Config {
    HostCaps caps;
    Accel accel;
    int64_t spares;
    int64_t translation_cache_mib;
    char images_dir[PATH_MAX];
    RemoteConfig remote;
    Rates rates;
    NetworkSettings network;
} Config;

/* The words for each Accel, ending with NULL. */
extern const char *const accel_settings[];

Config config_initial(const char *data_dir);

/* Applies the file at `path`, which is absolute, to `config`. An error names the line, and leaves `config` alone. */
int config_read(const char *path, Config *config, Error *error);
/* The same from a copy of that file. Relative paths in it are still from the original's folder. */
int config_read_copy(const char *copy, const char *path, Config *config, Error *error);
