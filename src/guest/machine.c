/* The verbs that look after the machine as a whole. */
#include <sodium.h>

#include "call.h"

enum {
    SEED_SIZE = 32,
    MACHINE_ID_SIZE = 16,
};

GuestCall *guest_await_desktop(Guest *guest, int64_t timeout_ms, GuestDone done, void *context)
{
    CallSpec spec = {.verb = "await-desktop", .request = json_object(), .timeout_ms = timeout_ms, .is_punctual = true};
    return call_start_plain(guest, spec, done, context);
}

static json_t *random_hex(size_t size)
{
    unsigned char bytes[SEED_SIZE];
    char hex[2 * SEED_SIZE + 1];
    randombytes_buf(bytes, size);
    return json_string(sodium_bin2hex(hex, sizeof(hex), bytes, size));
}

GuestCall *guest_refresh(Guest *guest, const char *hostname, GuestDone done, void *context)
{
    json_t *request = json_pack("{ss so so}", "hostname", hostname, "machine_id", random_hex(MACHINE_ID_SIZE), "seed",
                                random_hex(SEED_SIZE));
    return call_start_plain(guest, (CallSpec){.verb = "refresh", .request = request}, done, context);
}

GuestCall *guest_set_clock(Guest *guest, GuestDone done, void *context)
{
    return call_start_plain(guest, (CallSpec){.verb = "set-clock", .request = json_object()}, done, context);
}

GuestCall *guest_upgrade(Guest *guest, const void *program, size_t size, GuestDone done, void *context)
{
    CallSpec spec = {
        .verb = "upgrade",
        .request = json_pack("{sI}", "input_size", (json_int_t)size),
        .ends_session = true,
    };
    GuestCall *call = call_start_plain(guest, spec, done, context);
    guest_send(call, program, size);
    return call;
}
