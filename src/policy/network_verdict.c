/* What a list of connections says of each verdict. Tenants read it, so it never tells an address. */
#include <deskd/network.h>

static const struct {
    const char *code;
    const char *reason;
} words[VERDICT_COUNT] = {
    [VERDICT_ALLOWED] = {"", ""},
    [VERDICT_NO_NETWORK] = {"no_network", "The desktop's network is \"none\". Give it a rule that allows this host."},
    [VERDICT_NO_RULE] = {"no_rule", "No rule allows this host. Add it to \"allow\"."},
    [VERDICT_OTHER_PORT] = {"other_port", "The rules allow this host only on other ports. Add it as HOST:PORT."},
    [VERDICT_DENIED] = {"denied", "A rule in \"deny\" covers this host or its address. Remove or narrow that rule."},
    [VERDICT_PRIVATE] = {"private", "Its address is private or the host's own. The operator can list the address and "
                                    "port under [network] private in deskd.conf."},
    [VERDICT_PRIVATE_UNNAMED] = {"private_unnamed", "Its address is private, and \"public\" or \"*\" reaches only "
                                                    "public ones. Add its name or address to \"allow\"."},
    [VERDICT_OTHER_SITE] = {"other_site", "The connection asked for a site, in its Host header or TLS name, that the "
                                          "rules do not allow. Allow that site too."},
    [VERDICT_NO_SITE] = {"no_site", "On ports 80 and 443 a connection must name its site, in TLS or in well-formed "
                                    "HTTP/1 with a standard method. Use another port for anything else."},
    [VERDICT_STALE_ADDRESS] =
        {"stale_address",
         "This address stood for a name that was looked up too long ago, or through an earlier gateway. "
         "Reload the page or restart the program."},
    [VERDICT_NOT_CARRIED] = {"not_carried",
                             "Only TCP is carried, and DNS over UDP. So ping, QUIC, other UDP and DNS over TCP fail."},
    [VERDICT_TOO_MANY] = {"too_many", "The desktop has too many connections or lookups at once. Close some."},
    [VERDICT_OUT_OF_BYTES] =
        {"out_of_bytes",
         "The workspace has used up its network traffic for the month. Have that limit raised, or wait."},
    [VERDICT_WITHDRAWN] = {"withdrawn", "It was ended by a change of rules. Allow it again to reconnect."},
    [VERDICT_CUT_OFF] =
        {"cut_off",
         "It was ended when the workspace used up its network traffic for the month. Have that limit raised, or wait."},
    [VERDICT_MADE_ROOM] =
        {"made_room", "It was idle, and was ended since the desktop had too many connections at once. Close some."},
    [VERDICT_NO_SUCH_NAME] = {"no_such_name", "The name is allowed, but has no address. Check its spelling."},
    [VERDICT_RESOLVER_FAILED] = {"resolver_failed", "The host's resolver failed or did not answer. Try again, or ask "
                                                    "the operator to check it."},
    [VERDICT_NOT_LISTENING] = {"not_listening", "It is allowed, but nothing listens on that port. Check the port, and "
                                                "that the server runs."},
    [VERDICT_UNREACHABLE] = {"unreachable", "It is allowed, but could not be reached from the host. Check that the "
                                            "server is up and that no firewall is in the way."},
    [VERDICT_PROXY_FAILED] = {"proxy_failed", "The operator's proxy refused the connection or could not be reached. "
                                              "Ask the operator to check it."},
};

bool verdict_was_allowed(Verdict verdict)
{
    return verdict == VERDICT_ALLOWED || verdict >= VERDICT_WITHDRAWN;
}

const char *verdict_code(Verdict verdict)
{
    return words[verdict].code;
}

const char *verdict_reason(Verdict verdict)
{
    return words[verdict].reason;
}
