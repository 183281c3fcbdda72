#include "flow.h"

#include <errno.h>

GuestFile flow_read_file(Fields *query)
{
    field_require(query, "path");
    GuestFile file = {
        .path = field_text(query, "path", PATH_MAX, ""),
        .user = field_text(query, "user", NAME_SIZE, NULL),
        .mode = -1,
    };
    if (!*file.path)
        field_refuse(query, "path", "must not be empty");
    return file;
}

void flow_acknowledge(Request *request)
{
    guest_acknowledge(request->guest_call, WIRE_WINDOW);
}

void flow_stop(Request *request, const Refusal *why)
{
}

void flow_respond_error(Request *request, const Error *error)
{
    if (error->code == ENOENT)
        respond_error(request, REFUSAL_NOT_FOUND, "%s.", error->message);
    else if (error->code == EACCES)
        respond_error(request, REFUSAL_FORBIDDEN, "%s. The user \"root\" may.", error->message);
    else if (error->code == ENOSPC)
        respond_error(request, REFUSAL_TOO_LARGE, "%s. The desktop's disk is full.", error->message);
    else if (error->code == ECONNREFUSED)
        respond_error(request, REFUSAL_CONFLICT, "%s.", error->message);
    else
        respond_guest_error(request, error);
}
