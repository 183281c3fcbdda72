#include <deskd/config.h>

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <deskd/memory.h>

#include "config_network.h"

const char *const accel_settings[] = {[ACCEL_AUTO] = "auto", [ACCEL_KVM] = "kvm", [ACCEL_TCG] = "tcg", NULL};

typedef struct Parse {
    const char *path;
    FILE *file;
    int line;
    Config config;
    uint64_t seen;                   /* a bit for each setting */
    uint64_t seen_limits[TIERS_MAX]; /* and for each limit of each tier */
    int resolver_line;
    Error error; /* the first mistake, at whose line reading stops */
} Parse;

typedef struct Setting Setting;
struct Setting {
    const char *section;
    const char *name;
    int (*read)(const Setting *setting, const char *value, Parse *parse, Error *error);
    size_t offset; /* in Config, of a path or of an integer with its range */
    int64_t min;
    int64_t max;
};

Config config_initial(const char *data_dir)
{
    Config config = {
        .caps.max_desktops = 10,
        .caps.max_states = 5,
        .caps.max_published = 10,
        .caps.max_paused = 20,
        .caps.max_fork_copies = 8,
        .caps.max_clean_copies = 4,
        .caps.memory_overcommit_percent = 400,
        .caps.min_free_memory_mib = 512,
        .caps.min_free_disk_mib = 1024,
        .accel = ACCEL_AUTO,
        .spares = 8,
        .translation_cache_mib = 512,
        .caps.tiers = tiers_initial(),
        .rates.requests_per_second = 20,
        .rates.request_burst = 60,
        .rates.failed_auth_per_second = 1,
        .rates.failed_auth_burst = 20,
        .rates.frames_per_second = 2,
        .rates.connections_per_source = 512,
        .rates.pending_per_key = 256,
        .rates.pending_per_workspace = 384,
        .rates.buffers = {.host_mib = 512, .workspace_mib = 128},
    };
    TEXT_FORMAT(config.images_dir, "%s/images", data_dir);
    return config;
}

static int read_integer(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    if (text_to_integer(value, setting->min, setting->max, (void *)((char *)&parse->config + setting->offset)))
        return 0;
    return error_set(error, EINVAL, "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                     setting->name, setting->min, setting->max, value);
}

static int read_accel(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    for (Accel accel = 0; accel_settings[accel]; accel++) {
        if (strcasecmp(value, accel_settings[accel]) == 0) {
            parse->config.accel = accel;
            return 0;
        }
    }
    return error_set(error, EINVAL, "accel must be auto, kvm or tcg, not \"%s\"", value);
}

static int read_path(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    if (!*value || *value == '~')
        return error_set(error, EINVAL, "%s must be a path, absolute or from this file's folder", setting->name);
    int folder_length = *value == '/' ? 0 : (int)(strrchr(parse->path, '/') - parse->path + 1);
    text_format((char *)&parse->config + setting->offset, PATH_MAX, "%.*s%s", folder_length, parse->path, value);
    return 0;
}

static int read_listen(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    const char *colon = strrchr(value, ':');
    int64_t port;
    if (*value && (!colon || strlen(value) >= NAME_SIZE || !text_to_integer(colon + 1, 0, UINT16_MAX, &port)))
        return error_set(error, EINVAL, "listen must be an address and a port, such as 127.0.0.1:7411, not \"%s\"",
                         value);
    TEXT_COPY(parse->config.remote.listen, value);
    return 0;
}

static int read_public_url(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    size_t length = strlen(value);
    bool is_web =
        strncmp(value, "http://", strlen("http://")) == 0 || strncmp(value, "https://", strlen("https://")) == 0;
    /* Paths are appended to it, so it needs a host, and can have no query or fragment. */
    if (!is_web || strcspn(strstr(value, "//") + 2, "/") == 0 || strpbrk(value, "?# ") || length >= URL_SIZE)
        return error_set(error, EINVAL,
                         "public_url must be like https://desks.example.org or https://example.org/desks, not \"%s\"",
                         value);
    TEXT_FORMAT(parse->config.remote.public_url, "%.*s", (int)length - (value[length - 1] == '/'), value);
    return 0;
}

static int read_private(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    return config_read_private(value, &parse->config.network, error);
}

static int read_resolver(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    parse->resolver_line = parse->line;
    return config_read_resolver(value, &parse->config.network, error);
}

static int read_proxy(const Setting *setting, const char *value, Parse *parse, Error *error)
{
    return config_read_proxy(value, &parse->config.network, error);
}

static const Setting settings[] = {
    {"host", "max_desktops", read_integer, offsetof(Config, caps.max_desktops), 0, 1000},
    {"host", "max_states", read_integer, offsetof(Config, caps.max_states), 0, 10000},
    {"host", "max_published", read_integer, offsetof(Config, caps.max_published), 0, 1000},
    {"host", "max_paused", read_integer, offsetof(Config, caps.max_paused), 0, 100000},
    {"host", "max_fork_copies", read_integer, offsetof(Config, caps.max_fork_copies), 1, 1000},
    {"host", "max_clean_copies", read_integer, offsetof(Config, caps.max_clean_copies), 1, 1000},
    {"host", "memory_overcommit_percent", read_integer, offsetof(Config, caps.memory_overcommit_percent), 1, 100000},
    {"host", "min_free_memory_mib", read_integer, offsetof(Config, caps.min_free_memory_mib), 0, INT32_MAX},
    {"host", "min_free_disk_mib", read_integer, offsetof(Config, caps.min_free_disk_mib), 0, INT32_MAX},
    {"host", "spares", read_integer, offsetof(Config, spares), 0, 1000},
    {"host", "translation_cache_mib", read_integer, offsetof(Config, translation_cache_mib), 16, 2048},
    {"host", "accel", read_accel, 0, 0, 0},
    {"host", "images_dir", read_path, offsetof(Config, images_dir), 0, 0},
    {"api", "listen", read_listen, 0, 0, 0},
    {"api", "tls_certificate", read_path, offsetof(Config, remote.tls_certificate), 0, 0},
    {"api", "tls_key", read_path, offsetof(Config, remote.tls_key), 0, 0},
    {"api", "public_url", read_public_url, 0, 0, 0},
    {"network", "private", read_private, 0, 0, 0},
    {"network", "resolver", read_resolver, 0, 0, 0},
    {"network", "proxy", read_proxy, 0, 0, 0},
    {"rates", "requests_per_second", read_integer, offsetof(Config, rates.requests_per_second), 1, 1000000},
    {"rates", "request_burst", read_integer, offsetof(Config, rates.request_burst), 1, 1000000},
    {"rates", "failed_auth_per_second", read_integer, offsetof(Config, rates.failed_auth_per_second), 1, 1000000},
    {"rates", "failed_auth_burst", read_integer, offsetof(Config, rates.failed_auth_burst), 1, 1000000},
    {"rates", "connections_per_source", read_integer, offsetof(Config, rates.connections_per_source), 1, 4096},
    {"rates", "pending_per_key", read_integer, offsetof(Config, rates.pending_per_key), 1, 4096},
    {"rates", "pending_per_workspace", read_integer, offsetof(Config, rates.pending_per_workspace), 1, 4096},
    {"rates", "buffer_mib", read_integer, offsetof(Config, rates.buffers.host_mib), 1, 1000000},
    {"rates", "buffer_mib_per_workspace", read_integer, offsetof(Config, rates.buffers.workspace_mib), 1, 1000000},
    {"rates", "frames_per_second", read_integer, offsetof(Config, rates.frames_per_second), 1, 60},
};

static char *lower_case(char *text)
{
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return text;
}

static char *trimmed(char *text)
{
    for (size_t length = strlen(text); length > 0 && isblank((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text + strspn(text, " \t");
}

static int read_ceiling(const LimitRow *row, const char *value, int64_t *ceiling, Error *error)
{
    /* A limit's own words come first: max_network = none is its lowest ceiling. */
    if (row->words && (*ceiling = text_index(row->words, value)) >= 0)
        return 0;
    if (text_equal(value, "null") || text_equal(value, "none"))
        *ceiling = UNLIMITED;
    else if (row->words)
        return error_set(error, EINVAL, "%s must be %s, %s or %s, not \"%s\"", row->name, row->words[0], row->words[1],
                         row->words[2] ? row->words[2] : "none", value);
    else if (!text_to_integer(value, row->min, LIMIT_VALUE_MAX, ceiling))
        return error_set(error, EINVAL, "%s must be a whole number from %" PRId64 ", or none, not \"%s\"", row->name,
                         row->min, value);
    return 0;
}

/* A built-in tier keeps the ceilings that its section leaves out, and a new one starts with none. */
static int apply_to_tier(Parse *parse, const char *tier_name, const char *name, const char *value, Error *error)
{
    Tiers *tiers = &parse->config.caps.tiers;
    const Tier *known = tier_find(tiers, tier_name);
    size_t index = known ? (size_t)(known - tiers->items) : tiers->count;
    LimitId id;
    if (!text_is_name(tier_name))
        return error_set(error, EINVAL, "\"%s\" cannot name a tier: use letters, digits and \"._-\"", tier_name);
    if (index == TIERS_MAX)
        return error_set(error, EINVAL, "there can be %d tiers at most", TIERS_MAX);
    if (!limit_find(name, &id))
        return error_set(error, EINVAL, "there is no limit \"%s\"; see deskd.conf(5)", name);
    if (parse->seen_limits[index] & UINT64_C(1) << id)
        return error_set(error, EINVAL, "%s is set twice for this tier", name);
    parse->seen_limits[index] |= UINT64_C(1) << id;

    Tier *tier = &tiers->items[index];
    if (!known) {
        tiers->count++;
        TEXT_COPY(tier->name, tier_name);
        tier->ceilings = limits_all(UNLIMITED);
    }
    return read_ceiling(&limit_rows[id], value, &tier->ceilings.value[id], error);
}

static int apply(Parse *parse, const char *heading, const char *name, const char *value, Error *error)
{
    char words[3][TITLE_SIZE];
    char *rest = lower_case(TEXT_COPY(words[0], heading));
    const char *section = strtok_r(rest, " \t", &rest);
    if (section && text_equal(section, "tier"))
        return apply_to_tier(parse, trimmed(rest), lower_case(TEXT_COPY(words[1], name)),
                             lower_case(TEXT_COPY(words[2], value)), error);
    for (size_t i = 0; i < ARRAY_LENGTH(settings); i++) {
        const Setting *setting = &settings[i];
        if (strcasecmp(name, setting->name) != 0)
            continue;
        if (!section || !text_equal(section, setting->section) || *trimmed(rest))
            return error_set(error, EINVAL, "%s belongs under [%s]", setting->name, setting->section);
        if (parse->seen & UINT64_C(1) << i)
            return error_set(error, EINVAL, "%s is set twice", setting->name);
        parse->seen |= UINT64_C(1) << i;
        return setting->read(setting, value, parse, error);
    }
    return error_set(error, EINVAL, "there is no setting \"%s\"; see deskd.conf(5)", name);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
    Parse *parse = context;
    size_t length = strlen(value);
    bool quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    AUTO_FREE char *bare = memory_checked(strndup(value + quoted, length - (quoted ? 2 : 0)));
    apply(parse, section, name, bare, &parse->error);
    return true;
}

/* inih would take an indented line as more of the value above, a long line as two, and " # note" as part of a value. */
static char *read_line(char *buffer, int size, void *context)
{
    Parse *parse = context;
    if (parse->error.code || !fgets(buffer, size, parse->file))
        return NULL;
    parse->line++;
    if (!strchr(buffer, '\n') && !feof(parse->file)) {
        error_set(&parse->error, EINVAL, "this is not a line of text of at most %d bytes", size - 2);
        return NULL;
    }
    const char *carriage_return = strchr(buffer, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r\n")]) {
        error_set(&parse->error, EINVAL, "lines must end with LF or CRLF");
        return NULL;
    }
    const char *start = buffer + strspn(buffer, " \t");
    memmove(buffer, start, strlen(start) + 1);
    for (char *at = buffer; *at; at++)
        if (isblank((unsigned char)at[0]) && at[1] == '#')
            at[1] = '\0';
    return buffer;
}

int config_read(const char *path, Config *config, Error *error)
{
    return config_read_copy(path, path, config, error);
}

int config_read_copy(const char *copy, const char *path, Config *config, Error *error)
{
    Parse parse = {.path = path, .file = fopen(copy, "re"), .config = *config};
    if (!parse.file)
        return error_from_errno(error, "cannot read %s", copy);
    ini_max_line = PATH_MAX / 2;
    int malformed_line = ini_parse_stream(read_line, &parse, on_setting, &parse);
    int result = ferror(parse.file) ? error_from_errno(error, "cannot read %s", path) : 0;
    fclose(parse.file);

    if (malformed_line)
        return error_set(error, EINVAL, "%s, line %d: expected [section] or name = value", path, malformed_line);
    if (parse.error.code)
        return error_set(error, EINVAL, "%s, line %d: %s", path, parse.line, parse.error.message);
    if (parse.config.network.proxy_resolves && !*parse.config.network.proxy_host)
        return error_set(error, EINVAL,
                         "%s, line %d: resolver = proxy needs a proxy, such as proxy = http://proxy.example:3128", path,
                         parse.resolver_line);
    if (result == 0)
        *config = parse.config;
    return result;
}
