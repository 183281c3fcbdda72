/* A start that is in the queue has no answer yet, so what it waits for has to be asked on the side. */
#pragma once

#include "http.h"

/* From now on, says on stderr what a start, a resume or a claim of this client waits for, if it does. */
void waiting_tell(Client *client);
