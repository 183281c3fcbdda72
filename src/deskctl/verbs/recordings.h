/* What the verbs of episodes and exports say of a recording. */
#pragma once

#include "verb.h"

/* Why the episode has no steps to give, or NULL if it has a recording. In static text. */
const char *recording_absence(const json_t *episode);

Cell cell_recording; /* of an episode */
