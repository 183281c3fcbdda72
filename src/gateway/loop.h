/* The gateway's event loop. Failing to add to it aborts, as running out of memory does, and deskd starts another. */
#pragma once

#include <systemd/sd-event.h>

typedef sd_event_source Watch;

Watch *loop_watch(int fd, uint32_t events, sd_event_io_handler_t on_ready, void *context);
/* Replaces `*timer`, which may be NULL. */
void loop_set_timer(Watch **timer, int64_t in_ms, sd_event_time_handler_t on_time, void *context);
/* Frees a watch or a timer, if there is one. */
void loop_forget(Watch **watch);

/* Takes at most half of one core. */
_Noreturn void loop_run(void);
