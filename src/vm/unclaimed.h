/* The embedded driver dies with deskd. If that happens between its noting a domain and its learning QEMU's pid, the
 * next one has a domain that it neither reconnects to nor destroys: each try waits 30 s for the start to finish. */
#pragma once

#include "driver.h"

/* Before the embedded driver opens: kills each QEMU that no desktop was given, and removes libvirt's files on it. */
void unclaimed_remove(const Driver *driver);
