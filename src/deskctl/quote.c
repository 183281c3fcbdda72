#include "quote.h"

#include <deskd/figure.h>
#include <deskd/memory.h>
#include <deskd/text.h>

char *quote_describe(const json_t *quote)
{
    AUTO_FREE char *estimate = cell_micros(quote, "estimate_micros");
    return text_new("up to %s vCPU-seconds and %s of " COST_NOTICE,
                    figure_count(field_integer(quote, "vcpu_seconds")).text, estimate);
}

int quote_show(Command *command)
{
    json_auto_t *quote = NULL;
    int status = api_fetch(command, "POST", QUOTE_ROUTE, command->fields, &quote);
    if (status != STATUS_DONE)
        return status;

    const json_t *refusal = json_object_get(quote, "refusal");
    bool allowed = !json_is_object(refusal);
    if (command->json) {
        print_json(quote);
        return allowed ? STATUS_DONE : (int)exit_status_for(field_text(refusal, "code"));
    }
    AUTO_FREE char *cost = quote_describe(quote);
    print_line("%s: %s.", allowed ? "Allowed" : "Refused", cost);
    return allowed ? STATUS_DONE : fail_with(command, refusal);
}
