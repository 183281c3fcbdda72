/* Rules, one to a line, of which every second denies. What is accepted reads back as itself and decides as it says. */
#include "fuzz.h"

#include <string.h>

#include <deskd/network.h>
#include <deskd/text.h>

static bool is_utf8(const char *text)
{
    json_auto_t *string = json_string(text);
    return string;
}

/* A rule for one host allows that host and its lookup, unless another denies it, but at no private address. */
static void check_host(const Network *network, const char *text)
{
    char host[HOST_NAME_SIZE];
    uint16_t port;
    if (!host_port_parse(text, host, &port))
        return;
    Target target = {host, port == ANY_PORT ? 443 : port};
    Verdict verdict = network_judge_target(network, target);
    assert(verdict == VERDICT_ALLOWED || verdict == VERDICT_DENIED);
    assert(verdict == VERDICT_DENIED || network_judge_target(network, (Target){host, ANY_PORT}) == VERDICT_ALLOWED);

    Address address = address_from_ipv4(0x0a000001);
    assert(network_judge_address(network, &(NetworkSettings){0}, target, &address, false) != VERDICT_ALLOWED);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    json_auto_t *typed = json_pack("{s[] s[]}", "allow", "deny");
    for (size_t start = 0, count = 0; start < size; count++) {
        const uint8_t *end = memchr(bytes + start, '\n', size - start);
        size_t length = end ? (size_t)(end - bytes) - start : size - start;
        json_array_append_new(json_object_get(typed, count % 2 ? "deny" : "allow"),
                              json_stringn((const char *)bytes + start, length));
        start += length + 1;
    }
    Network network;
    Network again;
    Error error;
    if (network_from_json(typed, &network, &error) < 0) {
        assert(strstr(error.message, " rule") && is_utf8(error.message));
        return 0;
    }
    json_auto_t *shown = network_to_json(&network);
    int result = network_from_json(shown, &again, &error);
    assert(result == 0 && text_equal(network.rules, again.rules));
    assert((network_reach(&network) == REACH_NONE) == !*network.rules);

    const json_t *allowed = json_object_get(shown, "allow");
    for (size_t i = 0; i < json_array_size(allowed); i++)
        check_host(&network, json_string_value(json_array_get(allowed, i)));
    return 0;
}
