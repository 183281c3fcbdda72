/* The values under [network] in deskd.conf. An empty one is as if it were left out. */
#pragma once

#include <deskd/network.h>

int config_read_private(const char *value, NetworkSettings *settings, Error *error);
int config_read_resolver(const char *value, NetworkSettings *settings, Error *error);
/* No error repeats the value, which may hold a password. */
int config_read_proxy(const char *value, NetworkSettings *settings, Error *error);
