/* A request's JSON. It may be a file that a person wrote, so a mistake is told with its line. */
#include "body.h"

#include <ctype.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    /* The most that a route has use for is about 100,000, in a batch of the longest drags. */
    BODY_VALUES_MAX = 128 << 10,
    /* What a parsed body takes: its text is copied on its way to a guest, and each value is an allocation or several.
     */
    BODY_COPIES = 3,
    BODY_VALUE_BYTES = 256,
};

/* The line of the comma, if the parser stopped at a closing bracket that follows one. Otherwise 0. */
static int line_of_trailing_comma(const char *text, const json_error_t *mistake)
{
    int at = mistake->position - 1;
    int line = mistake->line;
    if (json_error_code(mistake) != json_error_invalid_syntax || at < 0 || (text[at] != '}' && text[at] != ']'))
        return 0;
    while (--at > 0 && isspace((unsigned char)text[at]))
        line -= text[at] == '\n';
    return at > 0 && text[at] == ',' ? line : 0;
}

static void refuse_mistake(Refusal *refusal, const char *text, const json_error_t *mistake)
{
    int comma_line = line_of_trailing_comma(text, mistake);
    if (json_error_code(mistake) == json_error_invalid_utf8)
        refuse(refusal, REFUSAL_INVALID_REQUEST, "line %d is not UTF-8. Save the JSON as UTF-8.", mistake->line);
    else if (comma_line)
        refuse(refusal, REFUSAL_INVALID_REQUEST, "line %d has a comma after the last item, which JSON does not allow.",
               comma_line);
    else
        refuse(refusal, REFUSAL_INVALID_REQUEST, "line %d is not valid JSON, at column %d: %s.", mistake->line,
               mistake->column, mistake->text);
    TEXT_COPY(refusal->field, "body");
}

static json_t *load(const char *text, size_t size, Refusal *refusal)
{
    size_t mark = strlen(BYTE_ORDER_MARK);
    size_t start = size >= mark && memcmp(text, BYTE_ORDER_MARK, mark) == 0 ? mark : 0;
    if (size == start)
        return json_object();
    json_error_t mistake = {0};
    json_t *value =
        json_loadb(text + start, size - start, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &mistake);
    if (!value)
        refuse_mistake(refusal, text + start, &mistake);
    return value;
}

bool body_parse(Request *request)
{
    ByteQueue *text = &request->body_text;
    size_t values = json_count_values((char *)text->bytes, text->size);
    if (values > BODY_VALUES_MAX)
        return refuse(&request->refusal, REFUSAL_TOO_LARGE,
                      "the body is over the limit of %d JSON values, counting each item of a list or an object.",
                      BODY_VALUES_MAX);
    size_t cost = text->size * BODY_COPIES + values * BODY_VALUE_BYTES;
    if (!charge_try(&request->charge, &request->body_bytes, cost, &request->refusal))
        return false;
    json_auto_t *body = load((char *)text->bytes, text->size, &request->refusal);
    byte_queue_clear(text);
    if (json_is_array(body) && request->route->bare_list)
        body = json_pack("{so}", request->route->bare_list, body);
    request->body = fields_open(body, &request->refusal);
    if (body && !json_is_object(body))
        field_refuse(&request->body, "body", "must be a JSON object");
    return !request->refusal.code;
}
