#include "handlers.h"

#include <sys/stat.h>

#include <deskd/memory.h>

static int copy_database(Store *reader, void *job, Error *error)
{
    return *(int *)job = store_copy(reader, error);
}

static void send_copy(Request *request)
{
    int fd = take_fd(request->job);
    struct stat status;
    fstat(fd, &status);
    struct MHD_Response *response = memory_checked(MHD_create_response_from_fd64((uint64_t)status.st_size, fd));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "application/vnd.sqlite3");
    request_send(request, 200, response);
}

void get_backup(Request *request)
{
    request_new_job(request, sizeof(int), NULL);
    if (request_is_valid(request))
        request_read(request, READ_REPORT, copy_database, send_copy);
}
