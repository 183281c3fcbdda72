/* The console's files. They hold nothing secret: the page is a plain client, and signs in as sign_in.c tells. */
#include "handlers.h"

#include <deskd/memory.h>

extern const Embedded console_files[];
extern const Embedded console_pages[];

void redirect_to_console(Request *request)
{
    struct MHD_Response *response = memory_checked(MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT));
    /* Relative, so that it holds behind a proxy that adds a prefix. */
    MHD_add_response_header(response, MHD_HTTP_HEADER_LOCATION, "console/");
    request_send(request, 302, response);
}

void get_console(Request *request)
{
    respond_asset(request, console_files, "index.html");
}

void get_console_file(Request *request)
{
    respond_asset(request, console_files, request->arguments[0]);
}

void get_console_page(Request *request)
{
    respond_asset(request, console_pages, request->arguments[0]);
}
