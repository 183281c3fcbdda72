deskctl(1)

# NAME

deskctl - lease, fork, close and meter Linux desktops

# SYNOPSIS

*deskctl* [_OPTION_...] _VERB_ [_ARGUMENT_...]

# DESCRIPTION

*deskctl* is a client of the HTTP API of *deskd*. Results go to standard output and all else to standard error.
*create*, *fork*, *save*, *publish* and *state import* print only the new ids, one a line. Lists are followed to their
end. In tables and messages, control characters in names, labels, hosts and reasons are shown as escapes.

When a limit refuses a start, the smaller ones that would pass now are printed as commands to paste. A request rate is
waited out between the pages of a list and while following a run or events. Following also waits up to a minute for a
daemon that is restarting.

All money is measured cost (not billed).

# OPTIONS

These may stand before or after the verb. No option may be abbreviated, and *--* ends the options.

*--socket* _PATH_
	The daemon's socket. The default is *$DESKD_SOCKET*, or _/run/deskd.sock_.

*--workspace* _NAME_
	The workspace that the operator acts in. The default is *$DESKD_WORKSPACE*, or _default_.

*--json*
	Print the API's answer, with a list's pages joined into one. It is indented on a terminal and otherwise takes one
	line. A verb that is given several ids prints an answer for each.

	An error is printed to standard output as *{"code", "message", "details"}*, and its message to standard error.
	deskctl's own errors have the code *invalid_request* for bad usage, and otherwise *client_failed*.

*-h*, *--help*
	List the verbs, or describe one with an example.

*--version*
	Show the version.

# VALUES

_DURATION_
	Weeks, days, hours, minutes and seconds in that order: *90s*, *1h30m*, *1.5h*, *"30 days"*. A bare number is seconds,
	but after a unit it is in the next smaller one: *1h30*. A desktop's *--ttl* and *--idle-timeout* also take *never*,
	for the longest that is allowed.

_DOLLARS_
	A decimal such as *5.00*. It is read exactly; one finer than the API's unit is refused.

_SIZE_
	Bytes, or a number with *K*, *M*, *G* or *T*, in powers of 1024: *1.5G*, *10GB* or *10GiB*.

In these and in counts, a comma only groups thousands: *1,000* is a thousand, and *0,075* is refused.

_TIME_
	An RFC 3339 time, or a date for its midnight in UTC. Times are shown in UTC.

_RULE_
	*example.com*, *\*.example.com*, an address or a range, each with an optional *:*_PORT_. An allowed name without
	a port means 80 and 443. Quote a *\** from the shell. _docs/network.md_ says what the rules let through.

_DESKTOP_, _STATE_, _RUN_, _KEY_
	An id: *d-*, *s-*, *r-* or *k-* and 12 hex digits.

# DESKTOPS

*create* [*--image* _NAME_] [_START OPTIONS_]
	Start a desktop from an image, _default_ unless given, and print its id once it takes commands.

*fork* _DESKTOP_|_STATE_|_IMAGE_ [*-n*, *--count* _N_] [*--close-parent*] [_START OPTIONS_]
	Start _N_ copies, all or none, and print their ids. Each inherits the labels and has its own lease. A parent
	desktop runs on, unless *--close-parent* gives its slot to a copy.

*list* [*--status* live|closed|all] [*-l*, *--label* _NAME_=_VALUE_]... [*--run* _RUN_]
	List desktops, the live ones by default, with their age, the time left of their lease and the disk that they
	take. One that is stopped for lack of disk is listed as *frozen*, and *show* says why. Paused desktops are listed
	too: LEFT is how long one may still run, and CLOSES IN is what remains of its pause. With
	*--status closed* they come in the order in which they closed, and so do states.

*show* _DESKTOP_|_STATE_
	Show a record. This does not postpone an idle close or end a pause. A closed one is shown with its reason, and the
	exit status is 5.

*reset* _DESKTOP_ [*--state* _STATE_]
	Put the contents back to how the desktop began, or to a saved state. The id, lease and slot stay.

*extend* _DESKTOP_|_STATE_ [*--ttl* _DURATION_|never | *--by* _DURATION_] [*--idle-timeout* _DURATION_] [*--on-idle* close|pause] [*--idempotency-key* _KEY_]
	Change the lease and show it. *--ttl* is the whole lifetime from its start, not counting pauses; *--by* adds to the
	lifetime as it is at that moment. A repeat with the same *--idempotency-key* adds nothing more.

*label* _DESKTOP_|_STATE_ [_NAME_=_VALUE_]... [*--remove* _NAME_]...
	Set or remove labels, keep the others, and print the result.

*pause* _DESKTOP_...
	Store each desktop's memory and disk, and end its machine. It keeps its id and frees its slot. Its lifetime stands
	still, and it costs what a saved state does. It closes if one pause lasts as long as the limit *pause_ttl*.

*resume* _DESKTOP_... [*--wait* _DURATION_] [*--priority* interactive|batch]
	Have paused desktops go on. Each needs room as a start does, and stays paused if it is refused. A verb that needs the
	machine, such as *exec*, *screenshot* or *fork*, resumes it too, but does not queue for room.

	Neither verb changes a desktop that is already as asked. A failure does not stop the rest, and the first one sets
	the exit status.

*close* _DESKTOP_...++
*close* *-l*, *--label* _NAME_=_VALUE_...
	Close desktops. With ids, a failure does not stop the rest, and the first one sets the exit status. With
	*--label*, the ids of those closed are printed.

## Start options

*--ttl* _DURATION_
	The lifetime, not counting pauses; the default is the limit *default_ttl*. A notice says so if it was cut to
	*max_ttl*.

*--idle-timeout* _DURATION_
	The desktop is idle when no request has named it for this long. The default is 30m.

*--on-idle* close|pause
	What happens then. The default is close.

*-l*, *--label* _NAME_=_VALUE_
	A label. May be repeated.

*--network* none|public, *--allow* _RULE_,..., *--deny* _RULE_,...
	What it may reach; see *NETWORK*. Without these, a copy of a desktop has that desktop's network, and any other
	start has none.

*--record*
	Keep each step and picture; see *RECORDINGS*. A copy of a desktop that records does so too.

*--no-record*
	Do not record, even if the desktop that is copied or the run does.

*--wait* _DURATION_
	Queue for room this long before taking a refusal, and say on standard error what it waits for. Waiting costs
	nothing, and interrupting deskctl leaves the queue.

*--priority* interactive|batch
	In the queue, interactive, the default, weighs four times as much as batch.

*--run* _RUN_
	Count the desktop toward a run, and close it when that ends.

*--idempotency-key* _KEY_
	For 24 hours, the same command with the same key prints the first result again and starts nothing. Use it to
	retry safely after a lost answer.

# INSIDE A DESKTOP

*exec* [_OPTION_...] _DESKTOP_ _COMMAND_ [_ARG_...]++
*exec* [_OPTION_...] _DESKTOP_ *-c*, *--command* _LINE_
	Run a program with exactly these arguments, or a shell line. All that follows _COMMAND_ belongs to it, so
	deskctl's options go before. Its output and error output are written byte for byte as they come, and interrupting
	deskctl kills it. With *--json* they are text in one answer at the end, or base64 together with *-i*.

	*-u*, *--user* _NAME_
		Run as this user, such as root. The default is the desktop's user, with its display.

	*--cwd* _DIR_
		Run in this folder.

	*-e*, *--env* _NAME_=_VALUE_
		Set a variable. May be repeated.

	*--timeout* _DURATION_
		Kill the command after this long. The default is 1m.

	*--background*
		Print the command's pid and leave it running.

	*-i*, *--stdin*
		Read standard input to its end, at most 750 KiB, and pass it to the command.

*shell* _DESKTOP_ [*-u*, *--user* _NAME_] [*-c*, *--command* _LINE_] [*--term* _NAME_]
	Open the user's shell, or run _LINE_, on a terminal in the desktop. It follows the size of this window, and keys
	such as Ctrl-C go to it. Its *TERM* is xterm-256color unless given. Exits with the shell's status, or 125 if
	deskctl failed.

*cp* [*-r*, *--recursive*] [*-u*, *--user* _NAME_] _SOURCE_ _DESKTOP_:_PATH_++
*cp* [*-r*, *--recursive*] [*-u*, *--user* _NAME_] _DESKTOP_:_PATH_ _TARGET_
	Copy a file into or out of a desktop, with the rights of the desktop's user or of _NAME_. _PATH_ starts from that
	user's home unless it is absolute. A target that is a folder, or ends in */*, receives the source under its own
	name. A local *-* is standard input or output. Each file appears whole or not at all, and keeps its
	permissions, without set-uid or set-gid bits. A file that replaces a private one on this host stays private.
	A file that the user may not write is not replaced, unless it is the user's own and the new one is read-only too.

	With *-r* a folder is copied with all that is in it. Permissions, empty folders and links arrive as they are. No
	link is followed or written through, unless _SOURCE_ or _TARGET_ itself names it. What cannot be copied, such as a
	pipe, is named; the rest is copied, and the exit status is 1.

*screenshot* _DESKTOP_ [*-o*, *--output* _FILE_] [*--width* _PIXELS_] [*--settle* _DURATION_]
	Write the screen to _FILE_ and print its name. The extension chooses the format: *.png*, *.jpg* or *.jpeg*. The
	default is the desktop's id with *.png*, and *-* writes a PNG to standard output. With *--json*, prints
	*{"path", "size_bytes", "settled"}*. After input, give *--settle*: it waits up to that long for the desktop to
	come to rest, and says so on standard error if it did not.

*accessibility* _DESKTOP_ [*--window* active|all] [*--full*] [*--timeout* _DURATION_]
	Print the accessibility tree of the active window, or of all. Each line has a role, a name, the middle of its place
	on the screen, and any text or value. *--full* adds what is not on the screen. It reads for at most 15s unless
	told otherwise, and says on standard error if the tree is not whole.

*type* _DESKTOP_ [_TEXT_]
	Type _TEXT_, or else standard input, into the window that has the focus. A line break is Enter.

*key* _DESKTOP_ _KEYS_...
	Press each combination in turn, such as *ctrl+l* or *Enter*. Case does not matter in a key's name.

*click* _DESKTOP_ _X_ _Y_ [*--right* | *--middle* | *--double*]
	Click at a pixel, counted from the top left corner.

*view* _DESKTOP_ [*--control*] [*--name* _NAME_] [*--ttl* _DURATION_]++
*view* _DESKTOP_ *--revoke* [_LINK_]
	Print a link to a page that shows the desktop and, with *--control*, takes mouse and keyboard. Whoever has the link
	needs no key. It lasts 1h by default, and needs *listen* in *deskd.conf*(5). *--revoke* ends the link with that id,
	or else all the desktop's links.

*views* _DESKTOP_
	List the desktop's links that still work: the id and name of each, the key that made it, its last use and its time left.

*forward* _DESKTOP_ [_LOCAL_:]_PORT_
	Listen on the port _LOCAL_ of 127.0.0.1, print that address, and carry each connection to _PORT_ in the desktop.
	_LOCAL_ is _PORT_ by default, and 0 picks a free one. Every user of this host can connect to it. Runs until it is
	interrupted or the desktop closes.

# NETWORK

*network* _DESKTOP_ [*--network* none|public] [*--allow* _RULE_,...]... [*--deny* _RULE_,...]...
	Show what a desktop may reach, and the bytes that it has sent and received. With options, first replace its whole
	network, at once, and say on standard error what it was. To add a rule, repeat the others.

	*--network* none|public
		Reach nothing, or any public address.

	*--allow* _RULE_,...
		Reach only these or, with *--network public*, these too.

	*--deny* _RULE_,...
		Never reach these. It needs *--network public* or *--allow*.

*connections* _DESKTOP_ [*-n*, *--limit* _N_]
	List the desktop's latest lookups and connections since its start, reset or resume, the newest first, with the bytes out
	and in. Port 53 is a lookup. Each is *allowed*, *refused*, or *failed* though it was allowed; the last two have a
	reason, which is explained below the table. This does not postpone an idle close.

# SAVED STATES

*save* _DESKTOP_ [*--name* _NAME_] [*--ttl* _DURATION_] [*-l*, *--label* _NAME_=_VALUE_]... [*--idempotency-key* _KEY_]
	Save memory, processes, screen and disk, and print the state's id. The desktop runs on. Without *--ttl* the state
	is kept until it is deleted, or for the workspace's *max_state_ttl* if it has one.

*states* [*--status* live|closed|all] [*-l*, *--label* _NAME_=_VALUE_]...
	List states.

*state show* _STATE_
	The same as *show*.

*state set* _STATE_ [*--name* _NAME_] [*--ttl* _DURATION_|never] [*--ready* _N_]
	Change a state's name, or its lifetime counted from when it was saved. *never* gives as long as *max_state_ttl*
	allows. *--ready* keeps _N_ restored copies waiting, so that starts from it are faster. They come out of the host's
	spares, so there may be fewer. The limit *max_ready* bounds the sum for all states and images.

*state export* _STATE_ [_FILE_] [*--no-image*]++
*state import* _FILE_
	Move a state to another host; see *ARCHIVES*. An import prints the state's id.

*state delete* _STATE_...
	Delete states. Nothing that was made from them is harmed.

# RUNS AND EPISODES

*run* [_OPTION_...] _FILE_
	Run the tasks in _FILE_. Shows the estimate and the progress on standard error, redrawn in place on a terminal.
	Then prints each task's mean reward, valid episodes and cost, and which tasks, commands or episodes went wrong.
	SIGINT or SIGTERM cancels the run and prints what it had reached; a second one ends deskctl at once.

	The exit status is 0 if the run finished with every task prepared and every episode valid, whatever the rewards.
	It is 3 if a limit refused the run or the spend cap ended it, 130 if it was interrupted, and otherwise 1.

	*-n*, *--copies* _N_, *--name* _NAME_
		Use these in place of the file's.

	*--max-ttl* _DURATION_
		Cut each task's ttl to this.

	*--record*
		Record every episode of the run.

	*--quote*
		Start nothing, and answer as *quote* does.

	*-d*, *--detach*
		Print the run's id and leave it running.

	*--idempotency-key* _KEY_
		A repeat gives the first run again.

*runs* [*--status* running|finished|cancelled|failed]
	List runs, the newest first.

*run show* _RUN_
	Print a run's results so far.

*run watch* _RUN_
	Follow a run, then print and exit as *run* does. Interrupting it leaves the run alone.

*run cancel* _RUN_
	Cancel a run, close its desktops and print its results.

*run claim* _RUN_ [*--wait* _DURATION_] [*--idempotency-key* _KEY_]
	Start the next copy of a task that has no command, and print its id. The caller drives, verifies and closes it;
	*show* names its task. Exits 5 when none is left.

*run create* _NAME_ [*--idle-timeout* _DURATION_] [*--record*] [*--idempotency-key* _KEY_]++
*run finish* _RUN_
	Open a run without tasks and print its id, or end one. It groups the desktops that are started with *--run*.

*verify* _DESKTOP_ [*-c*, *--command* _LINE_ | *--reward* _NUMBER_] [_OPTION_...]
	End the desktop's episode and print its reward: the last line of a checker, by default its task's, or the number
	given. The desktop stays open. A repeat gives the same, and a different request is refused. Exits 1 if the episode
	is invalid.

	*-f*, *--file* _GUEST_PATH_
		Run the checker in a clean copy of how the episode began, into which only this file or folder is brought. The
		path is absolute or starts from the home of the desktop's user. May be repeated.

	*--user* _NAME_
		Who runs the checker: root unless given.

	*--range* _MIN_,_MAX_
		A reward outside this makes the episode invalid.

	*--timeout* _DURATION_
		How long the checker may take: 60s unless given.

	*--settle* _DURATION_
		How long to wait first, if the desktop has not come to rest since its last input: 10s unless given.

*episodes* [*--run* _RUN_ [*--task* _NAME_]] [*--parent* _EPISODE_ [*--parent-step* _N_]]
	List the episodes that have ended. With *--parent*, those that began as forks of that episode or from states that it
	saved, and with *--parent-step* only those from after that many of its steps.

*episode show* _EPISODE_
	Show an episode, with how its command and its checker ended and what they wrote, and the state of its recording.

*metrics* [_DESKTOP_]++
*metrics reset*
	Show episodes and the host's cost for each, since the daemon's start or the workspace's last reset. With a
	desktop, show its share.

*metrics* *--prometheus*
	Print the host's Prometheus metrics.

## The task file

It is the body of *POST /v1/runs*: JSON in UTF-8, with or without a byte order mark, which deskd itself reads. It may be the
list of tasks alone. Beside *tasks* it may have
*name* (by default the file's own, without the extension), *copies* (1), *idle_timeout* and *retry_long*. A mistake is
reported with its task and field, or with its line if the JSON is bad. _contrib/examples/tasks.json_ in the source has
tasks that use mouse and keyboard.

```
{"copies": 4, "tasks": [{
  "name": "greet",
  "setup": "echo world >~/name",
  "command": "echo hello $(cat ~/name) >~/greeting",
  "verify": {
    "files": ["greeting"],
    "command": "echo hello world | cmp -s - ~user/greeting && echo 1 || echo 0"
  },
  "ttl": 300
}]}
```

[[ *Field*
:[ *Meaning*
|  name
:  Required, and unique in the file.
|  image, state
:  What it starts from, one or the other. The default is the image default.
|  setup
:  A shell line, run once as the desktop's user. Every copy begins where it ended.
|  command
:  A shell line, run in each copy as that user. Without one, copies wait to be claimed.
|  verify
:  A shell line, run as root, that exits 0 and prints the reward last. Or an object with that as *command*, and any of *files*, *user*, *range*, *timeout* and *settle*.
|  ttl
:  Each desktop's lifetime in seconds. The estimate counts all of it.
|  network
:  What its desktops may reach: *"none"*, the default, *"public"*, or *{"allow": [*_RULE_*, ...], "deny": [*_RULE_*, ...]}*.

# RECORDINGS

A desktop or run that was started with *--record* keeps each step of its episodes, with the very pictures that its client
got.

*episode steps* _EPISODE_ [*--inherited*]
	List the steps, with the start of each request. *--json* gives requests and results in full. *--inherited* begins
	with the steps of the episodes that it was forked from, each up to the fork.

*episode picture* _EPISODE_ [_STEP_] [*--before*] [*-o*, *--output* _FILE_]
	Write the picture that a step answered with, or with *--before* the one that its caller had seen last, and print the
	file's name. Without _STEP_ it is the episode's final picture. A picture's path from *--json* may stand for both
	operands. _FILE_ is the picture's own name unless given, and - is standard output. The bytes are the PNG or JPEG
	that the client got, whatever the name.

*episode export* _EPISODE_... _DIR_ [*--inherited*]++
*episode export* *--run* _RUN_ _DIR_ [*--inherited*]
	Write JSON Lines and pictures that Hugging Face's *datasets.load_dataset* loads; _docs/recordings.md_ has the columns.
	_DIR_ must be new or empty, and a failure or an interruption leaves it as it was. Each _EPISODE_ must have a
	recording. Of a run, the episodes that have ended are written, and those without a recording are left out. Notices
	name them, and any that are not whole.

*recording delete* _EPISODE_...
	Free the steps and pictures. The episodes and their rewards stay. One that is still open is recorded no further.

# IMAGES

*images* [*--all*]
	List the host's images and the workspace's own, one for each name: its own hides the host's. DESKTOPS and STATES
	count the workspace's that came from each. ON names the built image whose files a published one needs. One with *no*
	under NETWORK has no network device; build it again to give its desktops a network. With *--all*, the operator gets
	every image of every workspace, with its use in all of them.

*publish* _DESKTOP_ _NAME_ [*--idempotency-key* _KEY_]
	Make an image of the workspace that begins as the desktop is now, with its programs open, and print the build's id.
	The desktop runs on. An image that was published under _NAME_ is replaced, and nothing made from it is harmed.

*image build* [_OPTION_...] [_NAME_]
	Build and warm an image on this host, named _default_ unless given. Only steps that have changed are done again.
	deskctl hands over to *deskd-image-build*, which it looks for beside itself and then in the installed _deskd_
	folder under libexec. The output and the exit status are the builder's.

	*--from* _IMAGE_, *--from-container* _REF_|_FILE_, *--from-disk* _FILE_
		Begin with a built image, a Debian or Ubuntu container image, or a bootable qcow2, raw, vmdk, vdi, vhd or vhdx
		disk, in place of Debian 12.

	*--package* _PACKAGE_
		Also install this package. May be repeated.

	*--sudo*
		Let the desktop's user run sudo, with the password _password_.

	*--copy* _SOURCE_:_DEST_
		Copy a file, or a folder's contents, into the image. _DEST_ begins with / or ~/. May be repeated.

	*--setup* _SCRIPT_
		Run this script in the image as root. It sees none of the host's files or processes.

	*--open* _COMMAND_
		Start this after the boot and wait until it is at rest, so that every desktop begins with it. May be repeated.

	*--private-to* _WORKSPACE_
		Give the image to this workspace alone.

	*--screen* _WxH_, *--vcpus* _N_, *--memory* _SIZE_, *--disk* _SIZE_
		The machine. The defaults are 1280x800, 4, 4G and 16G.

	*--minimal*
		Leave out the applications, for a small and quick build.

	*--mirror* _URL_
		The Debian mirror.

	*--force*
		Do every step again, from fresh packages.

	*--images-dir* _DIR_, *--accel* auto|kvm|tcg
		Where to put the image, and the accelerator to warm it on. The defaults are the daemon's or, if none is
		running, _/var/lib/deskd/images_ and auto.

*image set* _NAME_ *--ready* _N_
	Keep copies of an image ready, as *state set* does. The number is the workspace's own, and outlasts a new build of
	_NAME_. *images* shows it under READY.

*image export* _NAME_ [_FILE_] [*--no-image*]++
*image import* _FILE_
	Move an image to another host; see *ARCHIVES*. An import prints the image's name.

*image delete* [*--id* _BUILD_] _NAME_...
	Delete images. One that a desktop, a state, a run or a published image uses is refused. _NAME_ means the workspace's
	own if it has one, and only the operator can delete the host's. *--id* picks among the images of that name, hidden
	ones included.

# ARCHIVES

An export writes one file, which holds the built image under the state or the published image too. *--no-image* leaves
that out, for a host that has the same build. Without _FILE_, the name is the id or the image's name with *.tar.zst*, and
is printed. Only its owner can read the file. It appears whole or not at all: after a failure or an interruption, a file
that had the name is as it was.

Only the operator may import, and *--workspace* says for whom: with it, even a built image becomes private to that
workspace. An archive is taken whole or refused with the reason, and a repeat stores nothing twice. _docs/archives.md_
describes the format and what the two hosts must have in common.

A _FILE_ of *-* is standard output or input, but never a terminal. Both verbs stream, and have no time limit:

```
deskctl state export "$state" - | ssh other deskctl state import -
```

# LIMITS AND COST

*limits*
	Show each limit in force, with a meter of its use and the time to its reset, beside the workspace's own setting and
	the operator's ceiling. Also shows the tier, the credit and, for a key, its own limits.

*limits set* _NAME_=_VALUE_... [*--reason* _TEXT_]
	Change limits, all or none, and show the result. *none* lifts a limit, while 0 allows nothing. A limit whose name
	ends in *\_ttl* takes a _DURATION_, and one in bytes a _SIZE_. One that ends in *\_micros* takes whole
	micro-dollars, or _DOLLARS_ without that ending: *spend_cap=5.00*. If a ceiling keeps a value from taking
	effect, it says so. If standard input is a terminal, it asks before it sets a spend cap that is already reached,
	since that closes every running desktop. So does *workspace set* for a ceiling.

	*max_network* takes *none*, *listed* or *public*. There *none* allows no network, and *public* lifts the limit.

*quote* [_DESKTOP_|_STATE_|_IMAGE_] [*--image* _NAME_] [*-n*, *--count* _N_] [*--close-parent*] [_START OPTIONS_]
	Say whether a create or fork would pass now and the most it could cost, and exit as it would. Reserves nothing, and
	takes no *--idempotency-key*.

*queue*
	List the starts that wait for room, and what each waits for. The operator sees those of every workspace.

*usage* [*--group-by* _GROUP_,...] [*--from* _TIME_] [*--to* _TIME_] [*--csv*]
	Sum up seconds, network bytes and cost, for this UTC month by default and up to the present moment. The groups
	are *day*, *resource*, *image*, *run*, *key*, *label:*_NAME_ and, for the operator, *workspace*. *--to* is
	exclusive. The seconds that desktops spent paused are under PAUSED-S.

*ledger* [*--resource* _ID_] [*--from* _TIME_] [*--to* _TIME_]
	List the ledger's rows, one for each UTC minute of a desktop's or state's life, and their total.

*ledger adjust* *--amount* _DOLLARS_ *--reason* _TEXT_ [*--resource* _ID_] [*--at* _TIME_] [*--idempotency-key* _KEY_]
	Add a row to the ledger, negative for a refund. It counts toward the spend of its period. For the operator.

*prices* [*--price-version* _N_ | *--history*]
	Show the current rates, those of a version that a ledger row names, or every version.

*prices set* *--host-hour* _DOLLARS_++
*prices set* [*--desktop-hour* _DOLLARS_] [*--vcpu-second* _DOLLARS_] [*--gib-second* _DOLLARS_] [*--state-hour* _DOLLARS_]
	Make a new price version, from what an hour of the whole host costs or from single rates. A rate that is left out
	keeps its value, and rows already written never change. Every workspace is told.

# ACCESS AND HISTORY

*keys*
	List the workspace's valid keys.

*keys create* [*--role* _ROLE_] [*--name* _NAME_] [*--ttl* _DURATION_] [*--limit* _NAME_=_VALUE_]... [*--reason* _TEXT_] [*--idempotency-key* _KEY_]
	Make a key and print its secret, which is never shown again: a repeat with the same *--idempotency-key* fails.
	A *member*, the default, uses desktops; an *owner*
	also changes limits, manages keys and reads the audit. The operator can make *operator* and *metrics* keys too.
	*--limit* is written as for *limits set*, and takes the live count, the vCPU-second quotas, the starts a day and
	the request rate.

*keys revoke* _KEY_...
	Revoke keys. Their runs are cancelled, which *keys* counts under RUNS. Their consoles, streams, viewer links and
	queued requests end at once.

*console*
	Print a link that signs in to the web console with the caller's rights. It works once, within 5 minutes, and
	needs *listen* in *deskd.conf*(5).

*events* [*-f*, *--follow*] [*--after* _NUMBER_]
	List the events that are kept, one a line with its number first. *--follow* prints them as they happen, from now
	or after _NUMBER_, and misses none across a restart or a dead stream; with *--json* each is then an object of its own.

*audit* [*--after* _NUMBER_]
	List who changed what and why, with old and new values.

Without *--workspace*, the operator gets the events and the audit of the whole host.

# WORKSPACES

These are the operator's.

*workspaces*
	List workspaces with their tier, weight, live, paused and waiting desktops, and credit.

*workspace create* _NAME_ [_TERMS_] [*--reason* _TEXT_] [*--idempotency-key* _KEY_]++
*workspace set* _NAME_ _TERMS_ *--reason* _TEXT_
	Create one, or change its terms. *deskctl --workspace* _NAME_ *limits* shows the result.

	*--tier* _TIER_
		Where its ceilings come from. The default is trusted, which has none.

	*--ceiling* _NAME_=_VALUE_
		Override a ceiling, written as for *limits set*. The value *tier* ends the override. May be repeated.

	*--weight* _N_
		Its share of the queue. The default is 1.

	*--credit* _DOLLARS_
		Set the balance that pays for compute past the vCPU-second quotas, never past a spend cap.

*workspace suspend* _NAME_ *--reason* _TEXT_
	Close its running desktops and refuse new ones. Its users see the reason.

*workspace resume* _NAME_ *--reason* _TEXT_
	Lift a suspension.

*tiers*
	Show each tier's ceilings.

# THE HOST

*status*
	Show the daemon's health, version and accelerator, and how many desktops, paused desktops and states it holds. It
	names the setting that bounds the number of desktops of the default image and ttl, on the host and for the caller,
	be it a cap, a quota, a switch or a suspension, and any request rate that has refused in the last hour. For a key,
	the host's spend cap counts only once it allows none. If nothing can start, it says why. Exits 1 unless
	the status is ok.

*reload*
	Have the daemon read its config again. After a mistake in the file the old config holds, and this names the line.

*backup* _FILE_
	Write a consistent copy of the database while the daemon runs. It does not hold the contents of saved states.

*aside*++
*aside take-back* [*--into* _WORKSPACE_] [*--reason* _TEXT_] _ASIDE_...++
*aside delete* _ASIDE_...
	List the saved states that are set aside because the database does not name them, as after a backup is
	restored; make them states again, with their ids, names and labels; or delete them. One that an older deskd
	saved needs *--into*.

*switches*++
*switches set* [*--admission* all|internal|none] [*--spend-cap* _DOLLARS_|none] [*--spend-period* month|day] *--reason* _TEXT_
	Show or change who may start desktops, and the spend cap of the whole host. Both stop new starts and close
	nothing. The cap counts unspent reservations too, and exempts the tier internal. The workspaces that *--admission*
	stops are told the reason.

*doctor* [*--images-dir* _DIR_]
	Check this host, with or without a daemon, and say how to fix each thing that it lacks. Warns of a setting that
	allows fewer desktops than *max_desktops*, and of a request rate that has been refusing. Exits 1 if anything is
	*missing*; a *warning* is no failure. With *--json*, prints *{"ok", "items": [{"check", "status", "detail",
	"fix"}]}*.

[[ *Check*
:[ *Missing*
:[ *Warning*
|  QEMU, qemu-img, SeaBIOS, libvirt, mmdebstrap, mke2fs
:  not installed
:  -
|  QEMU's user
:  no libvirt-qemu
:  -
|  KVM
:  -
:  no /dev/kvm, or no vmx or svm flag
|  ptrace scope
:  3
:  -
|  memory available
:  under 1G
:  under 4G
|  disk free
:  under 2G
:  under 10G
|  daemon
:  not permitted, or degraded
:  not running
|  image
:  the daemon has none
:  no daemon, and no default
|  room to pause
:  -
:  less than a shutdown needs
|  set aside
:  -
:  the database lacks some states
|  network device
:  -
:  an image has none
|  tun device
:  -
:  the gateway cannot open /dev/net/tun
|  namespaces
:  -
:  the gateway may make none
|  gateway
:  -
:  the service has no socket for it

# EXIT STATUS

[[ 0
:[ Done.
|  1
:  Failed.
|  2
:  Bad usage, or a value that the daemon finds invalid.
|  3
:  Refused by a limit: a quota, a spend cap, a lifetime or a rate.
|  4
:  The host has no capacity now. Nothing was started.
|  5
:  The desktop or state is gone, or a run has no copy left to claim.
|  130
:  *run* was interrupted, and has cancelled its run.

*exec* exits with its command's status instead, with 124 if the command timed out, and with 125 for any failure of
its own, bad usage included.

# ENVIRONMENT

*DESKD_SOCKET*, *DESKD_WORKSPACE*
	The defaults of *--socket* and *--workspace*.

*DESKD_KEY*
	The API key. Without one, root and the daemon's own user are the operator. It has no option, since other users
	can read a command line.

# EXAMPLES

Prepare a desktop once, then try three things in copies of it:

```
id=$(deskctl create --ttl 30m --label job=demo)
deskctl exec "$id" -c 'echo ready > ~/note'
for copy in $(deskctl fork "$id" --count 3); do
	deskctl exec "$copy" -c 'hostname; cat ~/note'
	deskctl screenshot "$copy"
done
deskctl close --label job=demo
deskctl usage --group-by label:job
```

Give a team a workspace with a budget that it cannot lift, and a key:

```
deskctl workspace create acme --tier verified --ceiling spend_cap=50.00
deskctl --workspace acme keys create --role owner --name lead
```

Let your own agent solve the tasks that have no command:

```
run=$(deskctl run tasks.json --detach)
while id=$(deskctl run claim "$run" --wait 10m); do
	./agent "$id"
	deskctl verify "$id"
	deskctl close "$id"
done
deskctl run show "$run"
```

# SEE ALSO

*deskd*(8), *deskd.conf*(5). The package installs the pages of _docs/_ in _/usr/share/doc/deskd_.
