#include "handlers.h"

#include <deskd/memory.h>

static json_t *render_image(const Image *image)
{
    const Member members[] = {
        {"name", render_text(image->name)},
        {"id", render_text(image->id)},
        {"image_id", render_text(image->id)},
        {"vcpus", json_integer(image->shape.vcpus)},
        {"memory_mib", json_integer(image->shape.memory_mib)},
        {"screen", render_screen(&image->shape)},
        {"size_bytes", json_integer(image->size_bytes)},
        {"created_at", render_time(image->created_at_ms)},
    };
    return RENDER_OBJECT(members);
}

void list_images(Request *request)
{
    int64_t limit = paging_read_limit(&request->query);
    const char *after = field_name(&request->query, "after", "");
    if (!request_is_valid(request))
        return;

    Hypervisor *hypervisor = request->api->parts.hypervisor;
    AUTO_FREE Image *images = NULL;
    size_t count;
    Error error;
    if (hypervisor->list_images(hypervisor, &images, &count, &error) < 0) {
        respond_error(request, REFUSAL_UNAVAILABLE, "%s", error.message);
        return;
    }
    json_t *items = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(items, render_image(&images[i]));
    respond_json(request, 200, paging_render_by_name(items, limit, after));
}

void delete_image(Request *request)
{
    if (!request_is_valid(request))
        return;
    if (supervisor_delete_image(request->supervisor, request->arguments[0], &request->refusal))
        respond_json(request, 200, json_pack("{ss sb}", "name", request->arguments[0], "deleted", true));
    else
        respond_refusal(request, &request->refusal, NULL);
}
