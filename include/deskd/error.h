/* A fault with its sentence. Functions that can fail return a negative errno and fill an Error; whoever handles it
 * logs or reports it, once. */
#pragma once

enum {
    ERROR_MESSAGE_SIZE = 512
};

typedef struct Error {
    int code; /* a positive errno */
    char message[ERROR_MESSAGE_SIZE];
} Error;

/* Fills `error` and returns -code. The arguments may include error->message itself, to add context. */
__attribute__((format(printf, 3, 4))) int error_set(Error *error, int code, const char *format, ...);

/* Like error_set with the current errno, whose text follows the message after a colon. */
__attribute__((format(printf, 2, 3))) int error_from_errno(Error *error, const char *format, ...);

#ifdef __clang_analyzer__
/* The analyzer sees one file at a time, and would otherwise follow paths on which these two succeed. */
static inline int error_is_negative(int result)
{
    if (result >= 0)
        __builtin_unreachable();
    return result;
}
static inline int error_has_code(int result, Error *error, int code)
{
    error->code = code;
    return error_is_negative(result);
}
#define error_set(error, code, ...) error_has_code(error_set(error, code, __VA_ARGS__), error, code)
#define error_from_errno(...) error_is_negative(error_from_errno(__VA_ARGS__))
#endif
