/* An agent lives on in saved states, so it may be older than the daemon. One that lacks a verb is replaced when a call
 * first needs that verb. Replacing it ends the calls that it is serving, so that waits until there are none. */
#include "channel.h"

#include <errno.h>

#include <deskd/embedded.h>
#include <deskd/text.h>

extern const Embedded current_agent[];

static bool agent_offers(const Guest *guest, const char *verb)
{
    size_t index;
    json_t *feature;
    json_array_foreach (guest->features, index, feature)
        if (json_is_string(feature) && text_equal(json_string_value(feature), verb))
            return true;
    return false;
}

bool features_allow(const GuestCall *call)
{
    const Guest *guest = call->guest;
    return agent_offers(guest, call->spec.verb) && (!guest->upgrade || guest->upgrade == call);
}

static bool is_held_up(const GuestCall *call)
{
    return !call->started && !call->failure.code && !agent_offers(call->guest, call->spec.verb);
}

static void give_up(GuestCall *call, const char *reason)
{
    error_set(&call->failure, ENOTSUP, "the desktop's agent is too old for \"%s\" and cannot be replaced: %s",
              call->spec.verb, reason);
}

static void on_upgraded(void *context, const Error *error)
{
    Guest *guest = context;
    guest->upgrade = NULL;
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (error && call->has_upgraded && is_held_up(call))
            give_up(call, error->message);
    channel_wake(guest);
}

void features_provide(Guest *guest)
{
    bool is_wanted = false;
    bool is_busy = false;
    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link) {
        is_busy |= call->started;
        if (!is_held_up(call) || (guest->upgrade && guest->upgrade != call))
            continue;
        if (call->has_upgraded || !agent_offers(guest, "upgrade"))
            give_up(call, "rebuild its image");
        else if (channel_now_ms() - call->created_at_ms > guest->patience_ms)
            give_up(call, "it is running a command; try again when that has ended");
        else
            is_wanted = true;
    }
    if (!is_wanted || is_busy)
        return;

    TAILQ_FOREACH (call, &guest->calls, link)
        call->has_upgraded |= is_held_up(call);
    guest->upgrade = guest_upgrade(guest, current_agent->start, (size_t)(current_agent->end - current_agent->start),
                                   on_upgraded, guest);
}
