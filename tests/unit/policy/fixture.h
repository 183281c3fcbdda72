#pragma once

#include <deskd/admission.h>

#include "support.h"

/* An empty host with the default caps, and an idle workspace and key that have no limits. Each call starts afresh. */
AdmissionFacts fresh_standing(void);
HostCaps *standing_caps(void);
WorkspaceRecord *standing_terms(void);
Demand standard_start(const AdmissionFacts *facts, int64_t count, int64_t ttl);
