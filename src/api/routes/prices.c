#include "handlers.h"

#include <deskd/cost.h>

static const Prices *current_prices(const Request *request)
{
    size_t count;
    const Prices *versions = supervisor_prices(request->supervisor, &count);
    return &versions[count - 1];
}

static json_t *render_rates(const Prices *prices)
{
    const Member members[] = {
        {"version", json_integer(prices->version)},
        {"desktop_hour_micros", json_integer(prices->desktop_hour_micros)},
        {"vcpu_second_nanos", json_integer(prices->vcpu_second_nanos)},
        {"gib_second_nanos", json_integer(prices->gib_second_nanos)},
        {"state_hour_micros", json_integer(prices->state_hour_micros)},
    };
    return RENDER_OBJECT(members);
}

static void respond_prices(Request *request, const Prices *prices)
{
    int64_t standard_micros = prices_standard_hour_micros(prices);
    const Member members[] = {
        {"effective_at", render_time(prices->effective_at_ms)},
        {"standard_desktop_hour_micros", json_integer(standard_micros)},
        {"host_hour_micros", json_integer(standard_micros * supervisor_caps(request->supervisor)->max_desktops)},
        {"note", json_string(COST_NOTE)},
    };
    json_t *body = render_rates(prices);
    json_object_update_new(body, RENDER_OBJECT(members));
    respond_json(request, 200, body);
}

void get_prices(Request *request)
{
    if (request_is_valid(request))
        respond_prices(request, current_prices(request));
}

void get_price_version(Request *request)
{
    if (!request_is_valid(request))
        return;
    size_t count;
    int64_t version;
    const Prices *versions = supervisor_prices(request->supervisor, &count);
    if (text_to_integer(request->arguments[0], 1, (int64_t)count, &version))
        respond_prices(request, &versions[version - 1]);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "there is no price version \"%.64s\"; they run from 1 to %zu.",
                      request->arguments[0], count);
}

static void on_prices_set(void *context, const Outcome *outcome)
{
    Request *request = context;
    size_t count;
    if (!respond_if_refused(request, outcome))
        respond_prices(request, &supervisor_prices(request->supervisor, &count)[*(const int64_t *)request->job]);
}

static void read_host_hour(Request *request, Prices *prices)
{
    Fields *body = &request->body;
    int64_t host_hour = field_integer(body, "host_hour_micros", 0, PRICE_MICROS_MAX, -1);
    int64_t desktops = supervisor_caps(request->supervisor)->max_desktops;
    if (host_hour < 0)
        return;
    if (field_json(body, "desktop_hour_micros") || field_json(body, "vcpu_second_nanos") ||
        field_json(body, "gib_second_nanos"))
        field_refuse(body, "host_hour_micros", "sets the three desktop rates, so it cannot be given with one of them");
    else if (desktops == 0)
        field_refuse(body, "host_hour_micros", "cannot be shared out while max_desktops is 0");
    else
        prices_set_standard_hour(prices, (host_hour + desktops / 2) / desktops);
}

void set_prices(Request *request)
{
    Fields *body = &request->body;
    Prices prices = *current_prices(request);
    prices.desktop_hour_micros =
        field_integer(body, "desktop_hour_micros", 0, PRICE_MICROS_MAX, prices.desktop_hour_micros);
    prices.vcpu_second_nanos = field_integer(body, "vcpu_second_nanos", 0, PRICE_NANOS_MAX, prices.vcpu_second_nanos);
    prices.gib_second_nanos = field_integer(body, "gib_second_nanos", 0, PRICE_NANOS_MAX, prices.gib_second_nanos);
    prices.state_hour_micros = field_integer(body, "state_hour_micros", 0, PRICE_MICROS_MAX, prices.state_hour_micros);
    read_host_hour(request, &prices);
    audit_read_reason(request, false);
    if (!request_is_valid(request))
        return;

    int64_t *new_index = request_new_job(request, sizeof(int64_t), NULL);
    *new_index = prices.version++;
    const Audit *audit =
        audit_of(request, "prices.set", "", "", render_rates(current_prices(request)), render_rates(&prices));
    supervisor_put_prices(request->supervisor, &prices, audit, (Reply){.done = on_prices_set, .context = request});
}
