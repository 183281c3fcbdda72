/* The way from nothing to a guest that takes commands. A spare goes part of it ahead of time. */
#pragma once

#include "machine.h"

/* Launches a new machine as a spare on the base of `source`; with `restored`, also loads that source. */
void start_spare(Machine *machine, const Build *build, const Source *source, bool restored);

/* The image of a machine that is still starting. */
const Image *start_image(const Machine *machine);

/* Takes NULL. */
void start_free(Start *start);
