#include <deskd/refusal.h>

#include <string.h>

#include <deskd/limits.h>

const char *const level_names[] = {[LEVEL_KEY] = "key", [LEVEL_WORKSPACE] = "workspace", [LEVEL_HOST] = "host", NULL};

Advice limit_source_advice(const LimitSource *source)
{
    const char *name = source->setting;
    Advice advice;
    LimitId id;
    if (text_equal(name, SUSPENSION_SETTING))
        TEXT_COPY(advice.text, "have the operator resume the workspace");
    else if (text_equal(name, ADMISSION_SETTING))
        TEXT_COPY(advice.text, "have the operator allow new starts with deskctl switches");
    else if (text_equal(name, HOST_SPEND_CAP_SETTING))
        TEXT_COPY(advice.text, "have the operator raise the host's spend cap with deskctl switches");
    else if (source->level == LEVEL_HOST || !limit_find(name, &id))
        TEXT_FORMAT(advice.text, "have the operator %s %s under [%s] in deskd.conf",
                    strstr(name, "min_") == name ? "lower" : "raise", name,
                    source->level == LEVEL_HOST && !source->is_rate ? "host" : "rates");
    else if (source->level == LEVEL_KEY)
        TEXT_FORMAT(advice.text, "use a key with a higher %s", limit_title(id).text);
    else if (source->is_ceiling)
        TEXT_FORMAT(advice.text, "have the operator raise the ceiling on %s%s", limit_rows[id].title ? "the " : "",
                    limit_rows[id].title ? limit_rows[id].title : limit_rows[id].noun);
    else
        TEXT_FORMAT(advice.text, "have the %s raised", limit_title(id).text);
    return advice;
}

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

bool refuse_with_advice(Refusal *refusal, RefusalCode code, Excess excess, LimitSource source, const char *format, ...)
{
    char message[ERROR_MESSAGE_SIZE];
    va_list list;
    va_start(list, format);
    text_vformat(message, sizeof(message), format, list);
    va_end(list);
    refuse_excess(refusal, code, excess, "%s, or %s.", message, limit_source_advice(&source).text);
    refusal->source = source;
    return false;
}
