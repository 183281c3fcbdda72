deskd(8)

# NAME

deskd - lease, fork and meter Linux desktops

# SYNOPSIS

*deskd* [*--config* _FILE_] [*--root* _DIR_] [*--pause-all* _SECONDS_]

# DESCRIPTION

*deskd* runs Linux desktops as virtual machines under libvirt, and serves an HTTP API to lease, fork, save and meter
them. *deskctl*(1) is its client. It stays in the foreground and logs to the journal or to standard error.

Desktops are libvirt's processes and outlive *deskd*. At each start it takes back those that still run, closes those whose
lease ran out meanwhile, and removes what a crash left half done. Saved states and desktops that its database does not
name are set aside: see *deskctl aside*.

Each desktop's network goes through a gateway of its own, a confined process that also outlives *deskd*. The service
asks *deskd-gateway.service* for them, and replaces one that ends. With *--root*, *deskd* starts them itself.

While libvirtd is down, starts, forks and saves are refused with 503. Commands still run in desktops and leases still
end. *deskd* reconnects by itself.

# OPTIONS

*--config* _FILE_
	Read _FILE_, which must exist, in place of _/etc/deskd/deskd.conf_.

*--root* _DIR_
	Run self-contained on libvirt's embedded driver, without libvirtd. Everything is kept under _DIR_, the config is
	_DIR/deskd.conf_ and the socket _DIR/deskd.sock_. Several can run side by side. AppArmor and cgroups are not used, so
	this is for a single tenant.

*--pause-all* _SECONDS_
	Serve nobody: pause every desktop and exit. One that does not fit the limits, or is not paused within _SECONDS_,
	closes with that reason. Stop the daemon first. The service does this at a shutdown; with *--root*, do it yourself.
	If the config has a mistake, it uses _accepted.conf_ in the data folder, a copy of the last that was accepted.

*--help*, *--version*
	Show a summary, or the version.

# SERVICE

*systemctl reload deskd*
	Applies the config and waits for the result. No desktop is touched. If the config has a mistake, the old one holds,
	the reload fails and *systemctl status deskd* shows the line.

*systemctl restart deskd*
	Loses no desktop, lease, metered time or desktop's connection. Starts and saves in progress get 20 seconds to
	finish. New clients wait at the Unix socket.

*systemctl stop deskd*
	Leaves desktops running and metered. Each stops by itself at its lifetime or spend cap. The next client starts *deskd*
	again, unless *deskd.socket* is stopped too.

*systemctl restart deskd-gateway*
	Leaves the running gateways and their connections alone, as an upgrade of the package does. Later ones run the
	program that is installed now.

*systemctl kill deskd-gateway*
	Ends every gateway, and so every desktop's connections. Nothing gets through until *deskd* has replaced them, which
	it does by itself. Use it to bring a fix in the gateway to live desktops.

Shutting the host down
	Once *deskd* has stopped, *deskd-shutdown.service* runs *deskd --pause-all 240*. After the next boot the desktops are
	paused, and go on when they are used. To allow more time, give that unit a new *ExecStop=* and a *TimeoutStopSec=*
	that is a minute longer, with *systemctl edit deskd-shutdown*.

Journal entries about a desktop or state have the fields *DESKD_RESOURCE* and *DESKD_WORKSPACE*:

	journalctl DESKD_RESOURCE=d-3f9c2a71b0e4

# SIGNALS

*SIGTERM*, *SIGINT*
	Stop, leaving desktops running.

*SIGHUP*
	Read the config again. A mistake is only logged.

# FILES

_/etc/deskd/deskd.conf_
	The config. See *deskd.conf*(5).

_/run/deskd.sock_
	The API. Root is the operator. Members of the group *deskd* may connect, and need a key.

_/run/deskd-gateway.sock_
	Where *deskd* asks for a gateway. Only root may.

_/var/lib/deskd_
	The database _deskd.db_, the recordings in _recordings.db_, and the files of images, saved states and running desktops.

_/etc/apparmor.d/abstractions/libvirt-qemu.d/deskd_
	Lets a confined QEMU map a desktop's memory and reach its gateway.

# EXIT STATUS

0 after a stop, 1 if it cannot start or go on, 2 for bad usage.

# SEE ALSO

*deskctl*(1), *deskd.conf*(5), _/usr/share/doc/deskd/operating.md_, _/usr/share/doc/deskd/network.md_
