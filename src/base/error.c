#include <deskd/error.h>

#include <errno.h>
#include <string.h>

#include <deskd/text.h>

#undef error_set
#undef error_from_errno

int error_set(Error *error, int code, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list list;
    va_start(list, format);
    text_vformat(message, sizeof(message), format, list);
    va_end(list);

    error->code = code;
    TEXT_COPY(error->message, message);
    return -code;
}

int error_from_errno(Error *error, const char *format, ...)
{
    int code = errno > 0 ? errno : EIO;
    char message[ERROR_MESSAGE_SIZE];
    va_list list;
    va_start(list, format);
    text_vformat(message, sizeof(message), format, list);
    va_end(list);

    return error_set(error, code, "%s: %s", message, strerror(code));
}
