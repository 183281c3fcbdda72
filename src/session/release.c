/* Lets go of what a client that has gone was holding down. No request is charged for that, so a machine has at most one
 * release under way, however often it is asked for. */
#include "call.h"

#include <errno.h>
#include <xkbcommon/xkbcommon-keysyms.h>

#include <deskd/memory.h>

#include "forms/actions.h"

typedef struct Release {
    Sessions *sessions;
    char machine[ID_SIZE];
    bool is_asked_again; /* perhaps for input that came after it */
    GuestDisplay unread;
    IndexEntry of_machine;
} Release;

static void on_released(void *context, const Error *error)
{
    AUTO_FREE Release *release = context;
    index_remove(&release->of_machine);
    bool has_channel = !error || error->code != ECANCELED;
    if (release->is_asked_again && has_channel)
        sessions_release_input(release->sessions, release->machine);
}

void sessions_release_input(Sessions *sessions, const char *machine)
{
    /* X ignores the release of what is not down. Buttons go first, since the keys decide what a drop does. */
    static const GuestStep steps[] = {
        {GUEST_BUTTON, .value = BUTTON_LEFT},  {GUEST_BUTTON, .value = BUTTON_MIDDLE},
        {GUEST_BUTTON, .value = BUTTON_RIGHT}, {GUEST_KEY, .value = XKB_KEY_Control_L},
        {GUEST_KEY, .value = XKB_KEY_Alt_L},   {GUEST_KEY, .value = XKB_KEY_Shift_L},
        {GUEST_KEY, .value = XKB_KEY_Super_L},
    };
    Release *release = index_first(&sessions->releases, machine);
    if (release) {
        release->is_asked_again = true;
        return;
    }
    Guest *guest = sessions->hypervisor->guest(sessions->hypervisor, machine);
    if (!guest)
        return;
    release = NEW(Release);
    release->sessions = sessions;
    TEXT_COPY(release->machine, machine);
    index_add(&sessions->releases, machine, &release->of_machine, release);
    guest_input(guest, steps, ARRAY_LENGTH(steps), &release->unread, on_released, release);
}
