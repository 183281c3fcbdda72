#pragma once

#include <deskd/supervisor_images.h>

#include "../request.h"

/* The view of an image. Its subject comes from image_to_show. */
json_t *show_image(const void *subject);
/* With its use in the request's workspace. It lasts as long as the request. */
const void *image_to_show(Request *request, AnyImage image);
