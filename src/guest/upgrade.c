/* An agent lives on in images and saved states, so it may be another than this daemon's. It is replaced as soon as a
 * call is made, before that call is sent. That is tried once on a channel: a guest that cannot take the new agent goes
 * on with the one that it has, which still serves the verbs that it knows. */
#include "channel.h"

#include <errno.h>

#include <deskd/embedded.h>
#include <deskd/text.h>

extern const Embedded current_agent[];

static size_t current_size(void)
{
    return (size_t)(current_agent->end - current_agent->start);
}

static bool agent_is_current(const Guest *guest)
{
    static char digest[WIRE_DIGEST_SIZE];
    if (!*digest)
        wire_digest(current_agent->start, current_size(), digest);
    const char *running = json_string_value(json_object_get(guest->welcome, "digest"));
    return running && text_equal(running, digest);
}

static bool agent_offers(const Guest *guest, const char *verb)
{
    size_t index;
    json_t *feature;
    json_array_foreach (json_object_get(guest->welcome, "features"), index, feature)
        if (json_is_string(feature) && text_equal(json_string_value(feature), verb))
            return true;
    return false;
}

static void on_upgraded(void *context, const Error *error)
{
    Guest *guest = context;
    guest->upgrade = NULL;
    /* An agent that was silent, as in a frozen guest, has not refused. */
    guest->has_tried_upgrade = !error || error->code != ETIMEDOUT;
    if (error)
        guest->upgrade_failure = *error;
    channel_wake(guest);
}

void upgrade_if_outdated(Guest *guest)
{
    if (!guest->upgrade && !guest->has_tried_upgrade && !TAILQ_EMPTY(&guest->calls) && !agent_is_current(guest) &&
        agent_offers(guest, "upgrade"))
        guest->upgrade = guest_upgrade(guest, current_agent->start, current_size(), on_upgraded, guest);
    if (guest->upgrade)
        return;

    GuestCall *call;
    TAILQ_FOREACH (call, &guest->calls, link)
        if (!call->started && !call->failure.code && !agent_offers(guest, call->spec.verb))
            error_set(&call->failure, ENOTSUP, "the desktop's agent is too old for \"%s\" and cannot be replaced: %s",
                      call->spec.verb,
                      guest->upgrade_failure.code ? guest->upgrade_failure.message : "rebuild its image");
}
