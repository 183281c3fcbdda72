#include <string.h>

#include <deskd/config.h>
#include <deskd/memory.h>

#include "support.h"

TestSuite(config, .fini = remove_scratch);

Test(config, reads_a_file_as_people_type_it)
{
    Config config = config_initial("/data");
    Error error;
    const char *path =
        scratch_file("deskd.conf", "\xef\xbb\xbf[Host]\r\n\r\n  Max_Desktops=3 # three\r\n\taccel = \"TCG\"\r\n"
                                   "[ Tier  Lab ]\r\nmax_ttl = 60\r\nDay_Window = First_Use\r\n"
                                   "[tier public]\r\nmax_vcpus = none\r\n[rates]\r\nrequest_burst = 5");
    cr_assert_eq(config_read(path, &config, &error), 0, "%s", error.message);
    cr_assert(config.caps.max_desktops == 3 && config.accel == ACCEL_TCG && config.rates.request_burst == 5);

    const int64_t *lab = tier_find(&config.caps.tiers, "lab")->ceilings.value;
    const int64_t *public = tier_find(&config.caps.tiers, "public")->ceilings.value;
    cr_assert(lab[LIMIT_MAX_TTL] == 60 && lab[LIMIT_DAY_WINDOW] == DAY_WINDOW_FIRST_USE &&
              lab[LIMIT_MAX_VCPUS] == UNLIMITED);
    cr_assert(public[LIMIT_MAX_VCPUS] == UNLIMITED && public[LIMIT_MAX_TTL] == 600);
}

Test(config, a_mistake_names_its_line_and_changes_nothing)
{
    const char *const mistakes[] = {
        "[host]\nmax_desktop = 1",
        "[host]\nmax_desktops = -1",
        "[api]\nmax_desktops = 1",
        "[host]\nmax_states = 2",
        "[host]\nmax_desktops",
        "[tier a]\nmax_ttl = 1h",
        "[tier a]\nspares = 1",
        "[tier a/b]\nmax_ttl = 1",
        "[tier a]\nspend_period = week",
        "[rates]\nrequest_burst = 0",
        "[api]\nlisten = 127.0.0.1",
        "[api]\npublic_url = https:///desks",
        "[api]\npublic_url = https://a.test/?b",
    };
    for (size_t i = 0; i < sizeof(mistakes) / sizeof(*mistakes); i++) {
        char text[TITLE_SIZE];
        Config config = config_initial("/data");
        Error error;
        TEXT_FORMAT(text, "[host]\nmax_states = 1\n%s\n", mistakes[i]);
        cr_assert_lt(config_read(scratch_file("deskd.conf", text), &config, &error), 0, "%s", mistakes[i]);
        cr_assert(strstr(error.message, "line 4"), "%s", error.message);
        cr_assert_eq(config.caps.max_states, 5);
    }
}

static Config read_well(const char *text)
{
    Config config = config_initial("/data");
    Error error;
    cr_assert_eq(config_read(scratch_file("deskd.conf", text), &config, &error), 0, "%s", error.message);
    return config;
}

Test(config, reads_the_network_as_people_type_it)
{
    NetworkSettings network =
        read_well("[Network]\nprivate = LocalHost:8080,10.20.0.0/16 ,\t[FD00::/8]:443 10.20.0.0/16\n"
                  "resolver = ::1\nproxy = \"HTTP://me:p%40s@s#%@Proxy.Example:3128/\" # ours\n")
            .network;
    cr_assert_str_eq(network.private.rules, "127.0.0.1:8080 10.20.0.0/16 [fd00::/8]:443");
    cr_assert_str_eq(network.resolver, "[::1]:53");
    cr_assert_str_eq(network.proxy_host, "proxy.example");
    cr_assert_str_eq(network.proxy_credentials, "bWU6cEBzQHMjJQ=="); /* me:p@s@s#% */
    cr_assert(network.proxy_port == 3128 && !network.proxy_resolves);

    network = read_well("[network]\nresolver = Proxy\nproxy = http://[::1]:80\n").network;
    cr_assert(network.proxy_resolves && !*network.resolver && !*network.proxy_credentials);
    cr_assert_str_eq(network.proxy_host, "::1");

    network = read_well("[network]\nprivate =\nresolver = 127.0.0.1:5353\nproxy =\n").network;
    cr_assert(!*network.private.rules && !*network.proxy_host);
    cr_assert_str_eq(network.resolver, "127.0.0.1:5353");
}

Test(config, a_mistake_in_the_network_says_what_to_write_and_keeps_the_password)
{
    AUTO_FREE char *long_password = text_new("proxy = http://me:secret%0373d@proxy.example:3128", 0);
    const char *const mistakes[][2] = {
        {"private = 10.0.0.1 intranet.example", "not \"intranet.example\""},
        {"private = *", "addresses and ranges"},
        {"private = 10.1.2.3/8", "Write \"10.0.0.0/8\""},
        {"private = 0.0.0.0:8080", "127.0.0.1"},
        {"resolver = dns.example", "one address"},
        {"resolver = 10.0.0.1 10.0.0.2", "one address"},
        {"resolver = 10.0.0.1:0", "one address"},
        {"resolver = proxy", "needs a proxy"},
        {"proxy = me:secret@proxy.example:3128", "http://HOST:PORT"},
        {"proxy = socks5://me:secret@proxy.example:1080", "http://HOST:PORT"},
        {"proxy = http://me:secret@proxy.example", "http://HOST:PORT"},
        {"proxy = http://me:secret@proxy.example:3128/proxy.pac", "http://HOST:PORT"},
        {"proxy = http://secret@proxy.example:3128", "USER:PASSWORD"},
        {long_password, "at most 381 bytes"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(mistakes); i++) {
        AUTO_FREE char *text = text_new("[network]\n%s\n[host]\nspares = 1\n", mistakes[i][0]);
        Config config = config_initial("/data");
        Error error;
        cr_assert_lt(config_read(scratch_file("deskd.conf", text), &config, &error), 0, "%s", mistakes[i][0]);
        cr_assert(strstr(error.message, "line 2: ") && strstr(error.message, mistakes[i][1]), "%s", error.message);
        cr_assert(!strstr(error.message, "secret") && !*config.network.private.rules, "%s", error.message);
    }
}

Test(config, a_tier_with_max_network_none_has_no_network)
{
    Config config = read_well("[tier a]\nmax_network = None\n[tier b]\nmax_network = listed\nspend_period = none\n");
    const int64_t *b = tier_find(&config.caps.tiers, "b")->ceilings.value;
    cr_assert_eq(tier_find(&config.caps.tiers, "a")->ceilings.value[LIMIT_MAX_NETWORK], REACH_NONE);
    cr_assert(b[LIMIT_MAX_NETWORK] == REACH_LISTED && b[LIMIT_SPEND_PERIOD] == UNLIMITED);

    Error error;
    cr_assert_lt(config_read(scratch_file("deskd.conf", "[tier a]\nmax_network = all\n"), &config, &error), 0);
    cr_assert(strstr(error.message, "none, listed or public"), "%s", error.message);
}
