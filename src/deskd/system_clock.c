#include "daemon.h"

#include <string.h>
#include <systemd/sd-id128.h>
#include <time.h>

static int64_t read_ns(clockid_t id)
{
    struct timespec time;
    clock_gettime(id, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static void read_clocks(Clock *self, ClockReading *reading)
{
    TEXT_COPY(reading->boot_id, ((SystemClock *)self)->boot_id);
    reading->boottime_ns = read_ns(CLOCK_BOOTTIME);
    reading->utc_ns = read_ns(CLOCK_REALTIME);
}

static void wake_after(Clock *self, int64_t ns)
{
    sd_event_source *timer = ((SystemClock *)self)->timer;
    if (ns >= 0)
        sd_event_source_set_time(timer, ns == 0 ? 0 : (uint64_t)(read_ns(CLOCK_BOOTTIME) + ns) / 1000 + 1);
    sd_event_source_set_enabled(timer, ns >= 0 ? SD_EVENT_ONESHOT : SD_EVENT_OFF);
}

static int on_timer(sd_event_source *source, uint64_t usec, void *userdata)
{
    supervisor_wake(((SystemClock *)userdata)->supervisor);
    return 0;
}

int system_clock_open(sd_event *event, SystemClock *clock, Error *error)
{
    *clock = (SystemClock){.clock = {read_clocks, wake_after}};
    sd_id128_t boot_id;
    int result = sd_id128_get_boot(&boot_id);
    /* An accuracy of 0 would mean 250 ms. */
    if (result >= 0)
        result = sd_event_add_time(event, &clock->timer, CLOCK_BOOTTIME, 0, 1, on_timer, clock);
    if (result < 0)
        return error_set(error, -result, "cannot set up the clock: %s", strerror(-result));
    sd_id128_to_string(boot_id, clock->boot_id);
    return 0;
}

void system_clock_close(SystemClock *clock)
{
    clock->timer = sd_event_source_disable_unref(clock->timer);
}
