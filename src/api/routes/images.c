#include "../paging.h"

static json_t *show_image(const void *subject)
{
    const Image *it = subject;
    const Member members[] = {
        {"name", AS_TEXT(it->name)},
        {"id", AS_TEXT(it->id), "The same as `image_id`"},
        {"image_id", AS_TEXT(it->id), "New with each build"},
        {"vcpus", AS_INTEGER(it->shape.vcpus)},
        {"memory_mib", AS_INTEGER(it->shape.memory_mib)},
        {"screen", AS(show_screen, &it->shape)},
        {"has_network", AS_BOOLEAN(it->has_network), "Whether it has a network device. If not, rebuild it for one"},
        {"size_bytes", AS_INTEGER(it->size_bytes)},
        {"created_at", AS_TIME(it->created_at_ms)},
    };
    return OBJECT("Image", NULL, members);
}

static void list_images(Request *request)
{
    Hypervisor *hypervisor = request->api->parts.hypervisor;
    AUTO_FREE Image *images = NULL;
    size_t count;
    Error error;
    if (hypervisor->list_images(hypervisor, &images, &count, &error) < 0) {
        respond_error(request, REFUSAL_UNAVAILABLE, "%s", error.message);
        return;
    }
    for (size_t i = 0; i < count; i++)
        if (image_is_visible(&images[i], request_workspace(request)))
            page_add_named(request, &images[i], images[i].name);
    respond_page(request);
}

static json_t *show_deletion(const void *subject)
{
    const char *it = subject;
    const Member members[] = {{"name", AS_TEXT(it)}, {"deleted", AS_BOOLEAN(true)}};
    return OBJECT(NULL, NULL, members);
}

static void delete_image(Request *request)
{
    supervisor_delete_image(request->supervisor, request->argument, reply_with(request, request->argument));
}

const Route image_routes[] = {
    {"GET", "/v1/images", "listImages", "List images", list_images, MEMBER | NEEDS_IMAGES, JOB(Paging), page_by_name,
     .item = show_image},
    {"DELETE", "/v1/images/{name}", "deleteImage", "Delete an image that is not in use", delete_image,
     OPERATOR | NEEDS_IMAGES, .answer = show_deletion},
    {0},
};
