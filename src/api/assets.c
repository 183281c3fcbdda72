/* Pages and their parts, served from the program itself. */
#include "request.h"

#include <string.h>

#include <deskd/memory.h>

/* No inline script or style, so text from a user or a guest cannot become either. */
#define CONTENT_POLICY \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

static const struct {
    const char *ending;
    const char *type;
} content_types[] = {
    {".css", "text/css; charset=utf-8"},
    {".html", "text/html; charset=utf-8"},
    {".js", "text/javascript; charset=utf-8"},
    {".json", "application/json"},
    {".svg", "image/svg+xml"},
};

static const char *content_type_of(const char *name)
{
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < ARRAY_LENGTH(content_types); i++)
        if (text_equal(ending, content_types[i].ending))
            return content_types[i].type;
    return "application/octet-stream";
}

void respond_asset(Request *request, const Embedded *files, const char *name)
{
    const Embedded *file = files;
    while (file->name && !text_equal(file->name, name))
        file++;
    if (!file->name) {
        respond_error(request, REFUSAL_NOT_FOUND, "there is no file \"%.64s\".", name);
        return;
    }

    struct MHD_Response *response = memory_checked(MHD_create_response_from_buffer(
        (size_t)(file->end - file->start), (void *)file->start, MHD_RESPMEM_PERSISTENT));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, content_type_of(name));
    MHD_add_response_header(response, "Content-Security-Policy", CONTENT_POLICY);
    /* A page's address may hold a token. */
    MHD_add_response_header(response, "Referrer-Policy", "no-referrer");
    request_send(request, 200, response);
}
