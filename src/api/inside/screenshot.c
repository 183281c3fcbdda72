#include "handlers.h"

#include "action.h"

static const char *const format_words[] = {[PICTURE_PNG] = "png", [PICTURE_JPEG] = "jpeg", NULL};
static const char *const content_types[] = {[PICTURE_PNG] = "image/png", [PICTURE_JPEG] = "image/jpeg"};

typedef struct Shooting {
    char machine[ID_SIZE];
    Shot shot;
    bool settled;
} Shooting;

static void on_screenshot(void *context, const void *bytes, size_t size, const Error *error)
{
    Request *request = context;
    const Shooting *shooting = request->job;
    if (error) {
        respond_guest_error(request, error);
        return;
    }
    struct MHD_Response *response = response_new(content_types[shooting->shot.format], bytes, size);
    MHD_add_response_header(response, "Deskd-Settled", shooting->settled ? "true" : "false");
    request_send(request, 200, response);
}

static void shoot(Request *request)
{
    const Shooting *shooting = request->job;
    Hypervisor *hypervisor = request->api->parts.hypervisor;
    hypervisor->screenshot(hypervisor, shooting->machine, &shooting->shot, on_screenshot, request);
}

/* A screenshot does not need the guest, so a failure only leaves it unsettled. */
static void on_settled(void *context, const GuestDisplay *display, const Error *error)
{
    Request *request = context;
    request->guest_call = NULL;
    ((Shooting *)request->job)->settled = display->settled;
    shoot(request);
}

void get_screenshot(Request *request)
{
    Fields *query = &request->query;
    Shooting *shooting = request_new_job(request, sizeof(Shooting), NULL);
    shooting->shot.format = (PictureFormat)field_word(query, "format", format_words, PICTURE_PNG);
    shooting->shot.width = (int)field_integer(query, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0);
    /* A wait costs the guest time and holds up other waits, which a viewer has no right to do. */
    int settle_ms = request->route->flags & ROUTE_PUBLIC ? 0 : (int)field_wait_ms(query, "settle", SETTLE_MAX_MS, 0);
    const char *machine = request_is_valid(request) ? request_machine(request) : NULL;
    if (!machine)
        return;

    TEXT_COPY(shooting->machine, machine);
    Hypervisor *hypervisor = request->api->parts.hypervisor;
    Guest *guest = settle_ms > 0 ? hypervisor->guest(hypervisor, machine) : NULL;
    if (guest)
        request->guest_call =
            guest_settle(guest, (GuestStep){GUEST_SETTLE, STILL_FOR_RESULT_MS, settle_ms, NULL}, on_settled, request);
    else
        shoot(request);
}
