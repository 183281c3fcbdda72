#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/cost.h>

#include "../paging.h"
#include "audit.h"

typedef struct PriceJob {
    Prices prices; /* of which the answer reads only the version */
    int64_t host_hour_micros;
} PriceJob;

/* The version 0 is the newest. */
static const Prices *find_prices(const Request *request, int64_t version)
{
    size_t count;
    const Prices *versions = supervisor_prices(request->supervisor, &count);
    return &versions[(version ? (size_t)version : count) - 1];
}

static json_t *show_rates(const Prices *it)
{
    const Member members[] = {
        {"version", AS_INTEGER(it->version)},
        {"desktop_hour_micros", AS_INTEGER(it->desktop_hour_micros), "Added to each desktop hour"},
        {"vcpu_second_nanos", AS_INTEGER(it->vcpu_second_nanos)},
        {"gib_second_nanos", AS_INTEGER(it->gib_second_nanos)},
        {"state_hour_micros", AS_INTEGER(it->state_hour_micros)},
    };
    return OBJECT(NULL, NULL, members);
}

typedef struct PriceVersion {
    const Request *request;
    int64_t number;
} PriceVersion;

static json_t *show_version(const void *subject)
{
    const PriceVersion *version = subject;
    const Request *request = version ? version->request : NULL;
    const Prices *it = version ? find_prices(request, version->number) : NULL;
    const Member members[] = {
        {NULL, AS(show_rates, it)},
        {"effective_at", TIME_OR_NULL(it->effective_at_ms)},
        {"standard_desktop_hour_micros", AS_INTEGER(prices_standard_hour_micros(it)), "An hour of 4 vCPU and 4 GiB"},
        {"host_hour_micros",
         AS_INTEGER(prices_standard_hour_micros(it) * supervisor_caps(request->supervisor)->max_desktops),
         "That, times `max_desktops`"},
        {COST_NOTE_MEMBER},
    };
    return OBJECT("Prices", NULL, members);
}

static json_t *show_prices(const void *subject)
{
    const Request *request = subject;
    return show_version(request ? &(PriceVersion){request, ((PriceJob *)request->job)->prices.version} : NULL);
}

static void list_versions(Request *request)
{
    const PageFilter *filter = &((Paging *)request->job)->filter;
    int64_t newest = find_prices(request, 0)->version;
    int64_t step = filter->newest_first ? -1 : 1;
    int64_t after = filter->after >= 0 ? MIN(filter->after, newest + 1) : filter->newest_first ? newest + 1 : 0;
    for (int64_t number = after + step; number >= 1 && number <= newest; number += step)
        if (!page_add(request, &(PriceVersion){request, number}, "%" PRId64, number))
            break;
    respond_page(request);
}

static const Field version_parameter[] = {
    {"version", TEXT(0), REQUIRED, .place = IN_PATH, .schema = "{'type': 'integer'}"}, {END}};

static void get_version(Request *request)
{
    int64_t newest = find_prices(request, 0)->version;
    if (text_to_integer(request->argument, 1, newest, &((PriceJob *)request->job)->prices.version))
        respond(request, request);
    else
        respond_error(request, REFUSAL_NOT_FOUND, "there is no price version \"%.64s\"; they run from 1 to %zu.",
                      request->argument, (size_t)newest);
}

static void start_from_current(Request *request, Fields *body, void *values)
{
    ((PriceJob *)values)->prices = *find_prices(request, 0);
}

static void share_out_host_hour(Request *request, Fields *body, void *values)
{
    PriceJob *job = values;
    int64_t desktops = supervisor_caps(request->supervisor)->max_desktops;
    if (job->host_hour_micros < 0)
        return;
    if (field_json(body, "desktop_hour_micros") || field_json(body, "vcpu_second_nanos") ||
        field_json(body, "gib_second_nanos"))
        field_refuse(body, "host_hour_micros", "sets the three desktop rates, so it cannot be given with one of them");
    else if (desktops == 0)
        field_refuse(body, "host_hour_micros", "cannot be shared out while the host allows no desktops");
    else
        prices_set_standard_hour(&job->prices, (job->host_hour_micros + desktops / 2) / desktops);
}

static const Field prices_form[] = {
    {STEP(start_from_current)},
    {"desktop_hour_micros", "Added to each desktop hour", INTEGER(0, PRICE_MICROS_MAX),
     AT(PriceJob, prices.desktop_hour_micros)},
    {"vcpu_second_nanos", INTEGER(0, PRICE_NANOS_MAX), AT(PriceJob, prices.vcpu_second_nanos)},
    {"gib_second_nanos", INTEGER(0, PRICE_NANOS_MAX), AT(PriceJob, prices.gib_second_nanos)},
    {"state_hour_micros", INTEGER(0, PRICE_MICROS_MAX), AT(PriceJob, prices.state_hour_micros)},
    {"host_hour_micros", "Sets the three desktop rates from the host's hourly cost", INTEGER(0, PRICE_MICROS_MAX),
     AT(PriceJob, host_hour_micros), IF_ABSENT(-1), .then = share_out_host_hour},
    {INCLUDE(optional_reason)},
    {END},
};

static void set_prices(Request *request)
{
    Prices *prices = &((PriceJob *)request->job)->prices;
    /* Every workspace is told of a new version, so there is none that changes nothing. */
    if (memcmp(prices, find_prices(request, 0), sizeof(Prices)) == 0) {
        respond(request, request);
        return;
    }
    prices->version++;
    supervisor_set_prices(
        request->supervisor, prices,
        audit_of(request, "prices.set", "", "", show_rates(find_prices(request, 0)), show_rates(prices)),
        reply_with(request, request));
}

const Route price_routes[] = {
    {"GET", "/v1/prices", "getPrices", "The prices in force", respond_with_request, MEMBER, JOB(PriceJob),
     .answer = show_prices},
    {"PATCH", "/v1/prices", "setPrices", "Make a new version, if a rate changes. One left out keeps its value",
     set_prices, OPERATOR, JOB(PriceJob), .body = prices_form, .answer = show_prices},
    {"GET", "/v1/prices/{version}", "getPriceVersion", "One version of the prices", get_version, MEMBER, JOB(PriceJob),
     version_parameter, .answer = show_prices},
    {"GET", "/v1/price-versions", "listPriceVersions", "List every version of the prices", list_versions, MEMBER,
     JOB(Paging), page_by_number, .item = show_version},
    {0},
};
