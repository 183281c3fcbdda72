/* Which setting bounds the number of desktops. Admission itself is asked, so the two cannot disagree. */
#pragma once

#include <deskd/admission.h>

typedef struct DesktopBound {
    int64_t more;       /* how many could start now */
    int64_t desktops;   /* how many the setting allows in all, to the key, workspace or host whose it is */
    LimitSource source; /* of the refusal that one more would get */
} DesktopBound;

/* For desktops of `memory_mib` each. Only what bounds their number counts: not a suspension, the switches, or the
 * quotas of time and money. The second leaves out the limits of the key and the workspace. */
DesktopBound capacity_of_caller(const AdmissionFacts *facts, int64_t memory_mib);
DesktopBound capacity_of_host(const AdmissionFacts *facts, int64_t memory_mib);
