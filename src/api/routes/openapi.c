#include "handlers.h"

extern const Embedded openapi_files[];

void get_openapi(Request *request)
{
    respond_asset(request, openapi_files, "openapi.json");
}
