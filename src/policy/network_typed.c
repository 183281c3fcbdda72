/* One rule as people type or paste it. What has one meaning is understood; for the rest, they are told what to write.
 * The messages here go on from the words: the rule "...". */
#include "network_rule.h"

#include <errno.h>
#include <idn2.h>
#include <string.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#define SPACES " \t\r\n"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes along from web pages */

enum {
    TYPED_LENGTH_MAX = 2048, /* room for a pasted URL */
    SHOWN_SIZE = 160,
};

static int refuse_form(Error *error)
{
    return error_set(error, EINVAL,
                     "is not a name, an address or a range. Write it like example.com, *.example.com, "
                     "example.com:8080, 10.20.0.0/16 or [2001:db8::1]:443");
}

static int refuse_several(Error *error)
{
    return error_set(error, EINVAL,
                     "has a space or a comma in it. Give each rule on its own, as in [\"a.org\", \"b.org\"]");
}

/* A name that is clean as it stands is left alone, since IDNA refuses some names that DNS has, such as
 * r3---sn.example.com. */
static bool clean_any_script(const char *text, char name[HOST_NAME_SIZE])
{
    char *ascii = NULL;
    bool is_name = host_name_clean(text, name) ||
                   (idn2_to_ascii_8z(text, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) == IDN2_OK &&
                    host_name_clean(ascii, name));
    idn2_free(ascii);
    return is_name;
}

static int read_name(const char *host, NetworkRule *rule, Error *error)
{
    rule->kind = strncmp(host, "*.", strlen("*.")) == 0 ? RULE_SUBDOMAINS : RULE_NAME;
    if (clean_any_script(host + (rule->kind == RULE_SUBDOMAINS ? strlen("*.") : 0), rule->name)) {
        if (rule->kind == RULE_NAME && (text_equal(rule->name, "public") || text_equal(rule->name, "none")))
            return error_set(error, EINVAL,
                             "names a whole network, not a host. The rule for any public address is \"*\"");
        if (rule->kind == RULE_NAME && text_equal(rule->name, "localhost"))
            TEXT_COPY(rule->name, NETWORK_HOST_NAME);
        return 0;
    }
    if ((*host == '*' || *host == '.') && clean_any_script(host + 1, rule->name))
        return error_set(error, EINVAL, "is unclear. Write \"*.%s\" for the names below it, and \"%s\" for itself",
                         rule->name, rule->name);
    if (strchr(host, '*'))
        return error_set(error, EINVAL,
                         "has a misplaced \"*\". It stands alone or at the start of a name, as in *.example.com; "
                         "for addresses, write a range such as 10.20.0.0/16");
    if (*host >= '0' && *host <= '9' && !host[strspn(host, "0123456789.xXabcdefABCDEF")])
        return error_set(error, EINVAL,
                         "is not an address. Write four numbers up to 255 without leading zeros, as in 10.1.2.3");
    return refuse_form(error);
}

static int read_range(const char *host, NetworkRule *rule, Error *error)
{
    char plain[RULE_TEXT_SIZE];
    AddressRange typed;
    if (!address_range_parse(host, &typed))
        return error_set(error, EINVAL,
                         "is not a range. After the \"/\" comes a number up to 32, or 128 for IPv6, as in "
                         "10.20.0.0/16, 10.20.0.0/16:443 or [2001:db8::/48]:443");
    rule->kind = RULE_RANGE;
    rule->range = address_range_around(&typed.first, typed.bits);
    if (memcmp(&rule->range.first, &typed.first, sizeof(Address)) != 0)
        return error_set(error, EINVAL,
                         "does not start where its range does. Write \"%s\" for the range, or leave out the \"/\" "
                         "and its number for one address",
                         network_rule_format(rule, plain));
    if (!rule->denies && typed.bits == ADDRESS_BITS && !address_is_one_host(&typed.first))
        return error_set(error, EINVAL, "is not the address of a host. The one that runs deskd is 127.0.0.1");
    return 0;
}

static int read_host_and_port(char *text, NetworkRule *rule, Error *error)
{
    char *port;
    Address address;
    if (strpbrk(text, ",;"))
        return refuse_several(error);
    if (strchr(text, '@'))
        return error_set(error, EINVAL, "has a user name in it. Write only the host and port, as in example.com:22");
    const char *host = host_port_split(text, &port);
    if (!host)
        return refuse_form(error);
    if (port && !port_parse(port, &rule->port))
        return error_set(error, EINVAL, "has a bad port. Write one number from 1 to 65535, and a rule for each port");
    if (strchr(host, '/') || address_parse(host, &address))
        return read_range(host, rule, error);
    rule->kind = RULE_ANY;
    return text_equal(host, "*") ? 0 : read_name(host, rule, error);
}

/* Whether the first "/" of a text without a scheme is that of a range, and not that of a path. */
static bool is_range(const char *text)
{
    Address address;
    char first[ADDRESS_TEXT_SIZE + 1];
    text += *text == '[';
    return address_parse(TEXT_FORMAT(first, "%.*s", (int)strcspn(text, "/"), text), &address);
}

static int read_url_or_rule(char *text, NetworkRule *rule, Error *error)
{
    uint16_t scheme_port = ANY_PORT;
    char *slashes = strstr(text, "://");
    if (slashes && slashes < strpbrk(text, "/?#")) {
        *slashes = '\0';
        scheme_port = strcasecmp(text, "http") == 0 ? HTTP_PORT : strcasecmp(text, "https") == 0 ? HTTPS_PORT : 0;
        if (!scheme_port)
            return error_set(error, EINVAL,
                             "is not an http or https URL. Write only the host and port, as in example.com:22");
        text = slashes + strlen("://");
    }
    char *path = text + (!scheme_port && is_range(text) ? strlen(text) : strcspn(text, "/?#"));
    bool has_path = *path && !text_equal(path, "/");
    *path = '\0';
    if (read_host_and_port(text, rule, error) < 0)
        return -error->code;

    /* An address without a port would allow every port, which the URL did not ask for. */
    if (!rule->denies && rule->port == ANY_PORT && (rule->kind == RULE_RANGE || rule->kind == RULE_ANY))
        rule->port = scheme_port;
    char plain[RULE_TEXT_SIZE];
    if (has_path)
        return error_set(error, EINVAL, "has a path, but a rule can only cover a whole site. Write \"%s\"",
                         network_rule_format(rule, plain));
    return 0;
}

static int read_typed(const char *typed, size_t length, NetworkRule *rule, Error *error)
{
    char copy[TYPED_LENGTH_MAX + 1];
    if (length > TYPED_LENGTH_MAX)
        return error_set(error, EINVAL, "is too long. Write only a host, and a port if it needs one");
    if (memchr(typed, '\0', length))
        return error_set(error, EINVAL, "is followed by a NUL character. Leave that out");
    *(char *)mempcpy(copy, typed, length) = '\0';
    for (char *at = copy; (at = strstr(at, NO_BREAK_SPACE));)
        memset(at, ' ', strlen(NO_BREAK_SPACE));

    char *rest;
    char *text = strtok_r(copy, SPACES, &rest);
    if (!text)
        return error_set(error, EINVAL, "is empty. Write a host such as example.com, or leave the rule out");
    if (strtok_r(NULL, SPACES, &rest))
        return refuse_several(error);
    if (*text == '!')
        return error_set(error, EINVAL, "starts with \"!\". To keep a desktop from a host, put it in \"deny\"");
    return read_url_or_rule(text, rule, error);
}

int network_rule_from_typed(const char *typed, size_t length, bool denies, NetworkRule *rule, Error *error)
{
    char shown[SHOWN_SIZE];
    *rule = (NetworkRule){.denies = denies};
    if (read_typed(typed, length, rule, error) == 0)
        return 0;
    TEXT_FORMAT(shown, "%.*s", (int)(length < sizeof(shown) ? length : sizeof(shown)), typed);
    return error_set(error, EINVAL, "the rule \"%s%s\" %s", shown, length < sizeof(shown) ? "" : "...", error->message);
}
