#include "handlers.h"

static const char *const format_words[] = {[PICTURE_PNG] = "png", [PICTURE_JPEG] = "jpeg", NULL};
static const char *const content_types[] = {[PICTURE_PNG] = "image/png", [PICTURE_JPEG] = "image/jpeg"};

static void on_screenshot(void *context, const void *bytes, size_t size, const Error *error)
{
    Request *request = context;
    if (error)
        respond_guest_error(request, error);
    else
        respond_bytes(request, 200, content_types[*(const PictureFormat *)request->job], bytes, size);
}

void get_screenshot(Request *request)
{
    PictureFormat *format = request_new_job(request, sizeof(PictureFormat), NULL);
    *format = (PictureFormat)field_word(&request->query, "format", format_words, PICTURE_PNG);
    int width = (int)field_integer(&request->query, "width", SHOT_WIDTH_MIN, SHOT_WIDTH_MAX, 0);
    const char *machine = request_is_valid(request) ? request_machine(request) : NULL;
    Hypervisor *hypervisor = request->api->parts.hypervisor;
    if (machine)
        hypervisor->screenshot(hypervisor, machine, &(Shot){.format = *format, .width = width}, on_screenshot, request);
}
