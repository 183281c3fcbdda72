#pragma once

/* Where the service keeps its images, for the verbs that work without a daemon to ask. */
#define DEFAULT_IMAGES_DIR "/var/lib/deskd/images"
