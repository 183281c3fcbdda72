/* The way from nothing to a guest that takes commands. A spare goes part of it ahead of time. */
#pragma once

#include "machine.h"

/* Launches a new machine as a spare on the base of `source`; with `restored`, also loads that source. */
void start_spare(Machine *machine, const Source *source, bool restored, void (*on_ready)(Machine *machine));

/* Takes a new machine, or a spare that can serve `source`, the rest of the way. */
void start_desktop(Machine *machine, const Source *source, const char *hostname, HypervisorDone done, void *context);
