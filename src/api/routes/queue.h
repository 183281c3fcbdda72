/* Why things are not starting. */
#pragma once

#include <deskd/obstacle.h>

#include "../view.h"

/* Views whose members are taken into another: of an Obstacle, and of the stops in AdmissionFacts. */
json_t *show_obstacle(const void *subject);
json_t *show_stops(const void *subject);
