/* Moves one connection's bytes between the guest's socket and the server's, and counts them. Each side sees the other's
 * end as it was: a close as a close, a half-close as a half-close, and a reset as a reset, after all that came before.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "site.h"

typedef struct Relay Relay;

/* Takes both sockets and `site`, which may be NULL. `on_end` must free the relay. */
Relay *relay_new(int guest_fd, int server_fd, SiteReader *site, uint64_t line, void (*on_end)(void *context),
                 void *context);
/* Resets both sides, unless they have ended. */
void relay_free(Relay *relay);

/* Goes on if it was waiting for the workspace's bytes. It may end in here. */
void relay_resume(Relay *relay);

/* When it last moved a byte, by CLOCK_MONOTONIC. */
int64_t relay_used_at_ms(const Relay *relay);
/* Whether that byte was the server's. */
bool relay_is_answered(const Relay *relay);
bool relay_is_half_closed(const Relay *relay);
bool relay_has_delivered_all(const Relay *relay);
