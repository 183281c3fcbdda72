#include <string.h>

#include <deskd/config.h>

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
        "[host]\nmax_desktop = 1",    "[host]\nmax_desktops = -1", "[api]\nmax_desktops = 1",
        "[host]\nmax_states = 2",     "[host]\nmax_desktops",      "[tier a]\nmax_ttl = 1h",
        "[tier a]\nspares = 1",       "[tier a/b]\nmax_ttl = 1",   "[tier a]\nspend_period = week",
        "[rates]\nrequest_burst = 0", "[api]\nlisten = 127.0.0.1",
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
