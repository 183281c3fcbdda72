/* What the holder of a grant can do. Looking is not use of the desktop; input is. */
#include "handlers.h"

#include "grants.h"

extern const Embedded viewer_files[];

static void with_desktop(Request *request, const Grant *grant, void (*found)(Request *request, Resource *desktop))
{
    if (!request_fits_grant(request))
        return;
    request->workspace = supervisor_find_workspace(request->supervisor, grant->workspace);
    TEXT_COPY(request->key, grant->key);
    TEXT_COPY(request->credential, grant->credential);
    request_look_up(request, KIND_DESKTOP, grant->desktop, found);
}

void get_viewer_asset(Request *request)
{
    respond_asset(request, viewer_files, request->arguments[0]);
}

static void show_page(Request *request, Resource *desktop)
{
    const Grant *grant = request_grant(request);
    if (!grant)
        return;
    const char *accept = request_header(request, MHD_HTTP_HEADER_ACCEPT);
    if (!accept || !text_equal(accept, "application/json")) {
        respond_asset(request, viewer_files, "viewer.html");
        return;
    }
    const Member members[] = {
        {"desktop", json_string(grant->desktop)},
        {"control", json_boolean(grant->control)},
        {"expires_at", render_time(grant->expires_at_ms)},
        {"screen", render_screen(&resource_record(desktop)->shape)},
        {"frames_per_second", json_integer(request->api->parts.rates->frames_per_second)},
    };
    respond_json(request, 200, RENDER_OBJECT(members));
}

void get_viewer_page(Request *request)
{
    const Grant *grant = request_grant(request);
    if (grant)
        with_desktop(request, grant, show_page);
}

static void show_frame(Request *request, Resource *desktop)
{
    if (request_take_frames(request, 1, &request->refusal))
        request_take_target(request, desktop, false, get_screenshot);
    else
        respond_refusal(request, &request->refusal, NULL);
}

void get_viewer_frame(Request *request)
{
    const Grant *grant = request_grant(request);
    if (grant)
        with_desktop(request, grant, show_frame);
}

static void take_input(Request *request, Resource *desktop)
{
    request_take_target(request, desktop, true, run_actions);
}

void run_viewer_actions(Request *request)
{
    const Grant *grant = request_grant(request);
    if (grant && !grant->control)
        respond_error(request, REFUSAL_FORBIDDEN, "this link only shows the desktop. Ask for one with control.");
    else if (grant)
        with_desktop(request, grant, take_input);
}
