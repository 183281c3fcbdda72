/* The way from nothing to a guest that takes commands. A spare goes part of it ahead of time. */
#pragma once

#include "machine.h"

/* Launches a new machine as a spare on the base of `source`; with `restored`, also loads that source. */
void start_spare(Machine *machine, const Source *source, bool restored);

/* Takes NULL. */
void start_free(Start *start);
