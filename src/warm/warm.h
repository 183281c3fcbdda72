/* Boots a staged disk once and keeps the running desktop as an image's build. */
#pragma once

#include "vm/files/manifest.h"

typedef struct WarmRequest {
    const char *images_dir;
    const char *staging;
    Accel accel;
    Hardware left_out; /* of the newest */
    Manifest manifest; /* with the image's name and shape, the recipe and the kernel's arguments */
} WarmRequest;

/* Publishes a new build and fills in its id. Whatever happens, even SIGKILL, no machine or unfinished build stays. */
int warm_image(WarmRequest *request, Error *error);
