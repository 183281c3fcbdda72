#pragma once

/* What has broken, as one of the WIRE_DAMAGE names, or NULL. The first call is slow, and copies inherit its work. */
const char *inspect_desktop(void);
