#include <deskd/refusal.h>

#include <deskd/text.h>

const char *const level_names[] = {[LEVEL_KEY] = "key", [LEVEL_WORKSPACE] = "workspace", [LEVEL_HOST] = "host", NULL};

bool refuse(Refusal *refusal, RefusalCode code, const char *format, ...)
{
    *refusal = (Refusal){.code = code};
    va_list list;
    va_start(list, format);
    text_vformat(refusal->message, sizeof(refusal->message), format, list);
    va_end(list);
    return false;
}

bool refuse_excess(Refusal *refusal, RefusalCode code, Excess excess, const char *format, ...)
{
    *refusal = (Refusal){.code = code, .excess = excess};
    va_list list;
    va_start(list, format);
    text_vformat(refusal->message, sizeof(refusal->message), format, list);
    va_end(list);
    return false;
}
