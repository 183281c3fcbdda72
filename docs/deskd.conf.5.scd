deskd.conf(5)

# NAME

deskd.conf - settings of deskd

# SYNOPSIS

_/etc/deskd/deskd.conf_, or _DIR/deskd.conf_ with *deskd --root* _DIR_

# DESCRIPTION

An INI file of *[section]* and *name = value* lines. A *#* at the start of a line or after a space begins a comment.
Names may be in any case, and values may be quoted. A relative path is taken from the file's folder. Every setting has a
default, and the file may be missing.

An unknown name, a setting given twice or a bad value is refused with its line: *deskd* does not start, or on a reload
keeps its old config. *systemctl reload deskd* and *deskctl reload* apply all settings but those marked *restart*.
Lowering a cap closes nothing.

A workspace's limits and the prices are not set here, but with *deskctl*(1).

# [host]

*max_desktops* = 10
	Desktops that may run at once, of any size, up to 1000.

*max_states* = 5
	Saved states that may be kept, up to 10000. A fork takes none.

*max_published* = 10
	Images that workspaces may have published, up to 1000 in all. Publishing a name again takes no more.

*max_paused* = 20
	Desktops that may be paused, up to 100000. At a shutdown, those that do not fit close. So keep it at least
	*max_desktops* above the number that users pause.

*max_fork_copies* = 8
	Copies that one fork may make, from 1 to 1000.

*max_clean_copies* = 4
	Clean copies that may run checkers at once, from 1 to 1000. They come on
	top of *max_desktops*.

*memory_overcommit_percent* = 400
	The desktops' memory sizes may add up to this share of the host's memory. A desktop takes only what it has changed,
	so 100 is needed only if all of them fill their memory. The sum leaves out *translation_cache_mib*.

*min_free_memory_mib* = 512
	A start that would leave less memory available is refused.

*min_free_disk_mib* = 1024
	The reserve of free space in the data folder. With less, starts and saves are refused, and no fork or save may
	take it. A desktop that would write into it is frozen until there is room. Only a start or reset under way, and
	desktops that have written little, may use up to half of it.

*spares* = 8 (*restart*)
	QEMU processes kept ready, so that a start need not wait for one. They take no slot and are not metered. 0 turns
	them off.

*translation_cache_mib* = 512 (*restart*)
	Without KVM, the most memory that each desktop takes for translated code, beyond its own. From 16 to 2048. With
	64, browsers and office programs run several times slower.

*accel* = auto (*restart*)
	*kvm*, *tcg* for software emulation, or *auto* for KVM if it works. Images and states work only on the accelerator
	that they were made on.

*images_dir* = _/var/lib/deskd/images_ (*restart*)
	Where images are kept; with *--root*, _DIR/images_. Several daemons may share it. The service's unit and AppArmor
	rules allow only the default, so prefer to mount a disk there.

# [api]

All of these need a *restart*. The Unix socket is always served.

*listen* = _ADDRESS_:_PORT_
	A TCP listener for browsers and remote clients, such as *127.0.0.1:7411* or *[::]:443*. Off unless set. An address
	other than loopback needs TLS. A client that answers nothing, or reads nothing, for two minutes is dropped.

*tls_certificate* = _FILE_, *tls_key* = _FILE_
	The listener's certificate chain and private key, in PEM. The service cannot read _/home_ or _/root_.

*public_url* = _URL_
	What links to the console and the viewer start with, such as *https://desks.example.org* or, with a proxy's prefix,
	*https://example.org/desks*. Set it if clients reach *deskd* by a name or through a proxy, as _docs/proxy.md_ tells.
	Without TLS, pages are served only under this host's name, *localhost* or a loopback address.

# [network]

What a desktop may reach is set by its own rules, which _docs/network.md_ explains. These settings hold for all desktops.

*private* = _ADDRESS_[/_BITS_][:_PORT_] ...
	Loopback, private and link-local addresses and the host's own are refused, whatever a rule or a name says, except
	these. Separate them with spaces or commas, as in *127.0.0.1:8080 10.20.0.0/16 [fd00::/8]:443*. One without a port
	stands for every port. A desktop still needs a rule that names it, by its name or its address, and a tenant of any
	workspace whose *max_network* allows rules can write one.

*resolver* = _ADDRESS_[:_PORT_]
	The DNS server for allowed names. Unless set, the host's resolver is used.

*resolver* = proxy
	For a host that cannot resolve outside names: they go to the proxy as they are. The addresses behind them are then
	not checked, against *private* or a desktop's *deny*, so the proxy must keep desktops from private ones.

*proxy* = http://[_USER_:_PASSWORD_@]_HOST_:_PORT_
	An HTTP proxy, which must allow CONNECT to each port that desktops use, also 80. Unless set, connections are made
	directly. *%* and two hexadecimal digits in the user or password stand for that byte. With a password here, make
	this file readable by root alone.

# [rates]

The operator on the Unix socket is exempt. A source is an IP address, or a user on the Unix socket.

*requests_per_second* = 20, *request_burst* = 60
	Requests of each key.

*failed_auth_per_second* = 1, *failed_auth_burst* = 20
	Failed authentications of each source.

*connections_per_source* = 512
	Open connections of each source, up to 4096. One more closes an idle one, or else is closed.

*pending_per_key* = 256
	Requests that each key may have in progress, up to 4096.

*pending_per_workspace* = 384
	The same for all the keys of a workspace, and again for all its viewers. Keep it below
	*connections_per_source* if clients share an address.

*buffer_mib_per_workspace* = 128, *buffer_mib* = 512
	Memory for the bodies, output, pictures and unread answers of one workspace's requests, and of all. Past it, new work
	gets 429 and commands that print much take turns. Each command in progress counts 256 KiB at least, so raise these
	with *pending_per_workspace*. A workspace may have a 32nd of *buffer_mib* whatever the others hold.

*frames_per_second* = 2
	Frames of each viewer link, up to 60.

# [tier NAME]

A tier is a set of ceilings, which the owners of its workspaces cannot pass. The section takes the names that
*deskctl limits* shows, each with a value in the API's units or *none*. It changes a built-in tier, or makes a new one that
has only the ceilings given. A workspace whose tier is no longer defined gets those of *public*.

```
                           public  verified  internal
vcpu_seconds_per_day         3600     86400      none
vcpu_seconds_per_month      36000   1000000      none
max_live_computers              2        20       100
max_ttl                       600     14400      none
max_parallel_runs               2        20      none
max_run_episodes               16       256      1000
max_vcpus                       4         8      none
requests_per_minute            60       600      6000
max_states                      1         3      none
max_state_ttl               86400   2592000      none
pause_ttl                   86400   2592000      none
max_paused                      2        10      none
max_ready                       1         4      none
storage_bytes               8 GiB    64 GiB      none
desktop_disk_bytes          8 GiB    64 GiB      none
max_network                  none    listed    public
network_bytes_per_month     4 GiB   128 GiB      none
```

Sizes are shown here in GiB, but must be written in bytes.
For *max_network*, *none* means no network, and *public* is no ceiling. The default tier, *trusted*, has no ceilings.

# EXAMPLE

```
[host]
max_desktops = 40

[api]
listen = 0.0.0.0:7411
tls_certificate = tls/chain.pem
tls_key = tls/key.pem
public_url = https://desks.example.org:7411

[network]
private = 127.0.0.1:8080

[tier students]
max_live_computers = 3
max_ttl = 7200
```

# SEE ALSO

*deskd*(8), *deskctl*(1)
