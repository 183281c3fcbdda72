/* Which setting bounds the number of desktops. Admission itself is asked, so the two cannot disagree. */
#pragma once

#include <deskd/admission.h>

typedef struct DesktopBound {
    int64_t more;       /* how many could start now */
    int64_t desktops;   /* how many the setting allows in all, to the key, workspace or host whose it is */
    LimitSource source; /* of the refusal that one more would get; it always has a setting */
} DesktopBound;

/* For desktops of `shape` with the default ttl. The second leaves out the limits of the key and the workspace.
 * For a key, the host's spend cap counts only once it allows none: any other number would measure what others spend. */
DesktopBound capacity_of_caller(const AdmissionFacts *facts, const Shape *shape);
DesktopBound capacity_of_host(const AdmissionFacts *facts, const Shape *shape);
