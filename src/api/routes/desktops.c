#include "handlers.h"

#include <deskd/memory.h>

static void reset_to(Request *request, Resource *state)
{
    supervisor_reset(request->supervisor, request->target, state, reply_with_record(request));
}

void reset_desktop(Request *request)
{
    const char *state = field_text(&request->body, "state", TITLE_SIZE, NULL);
    if (!request_is_valid(request))
        return;
    if (state)
        request_look_up(request, KIND_STATE, state, reset_to);
    else
        reset_to(request, NULL);
}

void close_matching_desktops(Request *request)
{
    RecordFilter filter = listing_read_filter(request, KIND_DESKTOP);
    if (text_equal(filter.labels, NO_LABELS) && !*filter.run)
        field_refuse(&request->query, "label", "is required, so that one slip cannot close every desktop");
    if (!request_is_valid(request))
        return;

    size_t count;
    AUTO_FREE Resource **desktops = listing_find_live(request->supervisor, &filter, &count);
    supervisor_close(request->supervisor, desktops, count, reply_with_items(request));
}
