/* Lets go of what a client that has gone was holding down. */
#include "call.h"

#include <xkbcommon/xkbcommon-keysyms.h>

#include <deskd/memory.h>

#include "forms/actions.h"

static void ignore_outcome(void *context, const Error *error)
{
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
    static GuestDisplay unread;
    Guest *guest = sessions->hypervisor->guest(sessions->hypervisor, machine);
    if (guest)
        guest_input(guest, steps, ARRAY_LENGTH(steps), &unread, ignore_outcome, NULL);
}
