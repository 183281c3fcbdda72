"""A booted Debian system, driven as its operator would: by shell commands as root."""

import json
import shlex
import subprocess
import time

from roots import call


def wait_until(condition, what, seconds=45):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.2)
    return value


def next_version(package, folder):
    """The same package under a higher version."""
    call("dpkg-deb", "--raw-extract", package, folder / "next")
    call("sed", "-i", "s/^Version: .*/&+next/", folder / "next/DEBIAN/control")
    call("dpkg-deb", "-Znone", "--build", folder / "next", folder / "next.deb")
    return folder / "next.deb"


class Host:
    def command(self, script):
        """The arguments that run a shell script in it."""
        raise NotImplementedError

    def attempt(self, script, stdin=subprocess.DEVNULL):
        return subprocess.run(self.command(script), stdin=stdin, capture_output=True, text=True, timeout=1200)

    def run(self, script, **options):
        """Returns the output of a script in which every command must succeed."""
        result = self.attempt(f"set -e; {script}", **options)
        assert result.returncode == 0, f"{script}\n{result.stdout}{result.stderr}\n{self.recent_log()}"
        return result.stdout.strip()

    def recent_log(self):
        return self.attempt("journalctl --output=short-monotonic | grep -Ev 'STATUS|tainted' | tail -n 40").stdout

    def install(self, package):
        with package.open("rb") as stream:
            self.run("cat >/tmp/deskd.deb; dpkg --install /tmp/deskd.deb", stdin=stream)

    def unit(self, property_name, unit="deskd.service"):
        return self.run(f"systemctl show --value --property={property_name} {unit}")

    def deskctl(self, arguments):
        """The API's answer, or its error."""
        result = self.attempt(f"deskctl --json {arguments}")
        assert result.stdout, f"deskctl {arguments}\n{result.stderr}\n{self.recent_log()}"
        return json.loads(result.stdout)

    def ids(self, verb):
        return {record["id"] for record in self.deskctl(verb)["items"]}

    def closed_reason(self, resource):
        answer = self.deskctl(f"show {resource}")
        assert answer.get("code") == "gone", answer
        return answer["details"]["closed_reason"]

    def shell(self, desktop, script):
        return self.run(f"deskctl exec --timeout 10m {desktop} -- sh -ec {shlex.quote(script)}")

    def create_marked(self, mark, options=""):
        """A desktop that holds `mark` in a process, in memory and on its disk."""
        desktop = self.run(f"deskctl create {options}")
        self.shell(desktop, f"echo {mark} | tee /dev/shm/mark >~/mark; sync; MARK={mark} sleep 9999 >/dev/null 2>&1 &")
        return desktop

    def has_mark(self, desktop, mark):
        script = r"cat /dev/shm/mark ~/mark; tr '\0' '\n' </proc/$(pgrep -fx 'sleep 9999')/environ | grep ^MARK="
        return self.shell(desktop, script).split() == [mark, mark, f"MARK={mark}"]

    def check_layers_merge(self, desktop):
        """Each publication freezes the overlay and writes a patch, however small."""
        for number in range(9):
            self.shell(desktop, f"echo {number} | tee -a /dev/shm/line >>~/line; sync")
            self.run(f"deskctl publish {desktop} line")
        copy = self.run("deskctl create --image line --ttl 4h")
        assert self.shell(copy, "dd if=$HOME/line iflag=direct status=none; cat /dev/shm/line").split() == [
            *"012345678" * 2
        ]
        assert "cannot share" not in self.run("journalctl --unit=deskd")
        assert int(self.run(f"ls /proc/{self.qemu_pid(desktop)}/cwd | grep -c ^overlay-")) < 9
        self.run(f"deskctl close {copy}; deskctl image delete line")

    def type_unsaved(self, desktop, text):
        """Into vi, on a terminal whose keyboard is a pipe."""
        editor = "import pty; pty.spawn(['busybox', 'vi', 'draft'])"
        self.shell(desktop, f'mkfifo /tmp/keys; python3 -c "{editor}" 0<>/tmp/keys >/tmp/screen 2>&1 &')
        self.shell(desktop, f"until grep -q draft /tmp/screen; do sleep 1; done; printf 'i{text}' >/tmp/keys")

    def save_typed(self, desktop):
        """Has vi save, and returns the text."""
        save = r"test ! -e draft; printf '\033' >/tmp/keys; sleep 1; printf ':wq\r' >/tmp/keys"
        return self.shell(desktop, f"{save}; until test -s draft; do sleep 1; done; cat draft")

    def fork(self, source, count=1):
        return self.run(f"deskctl fork {source} --count {count}").split()

    def configure(self, **host_settings):
        lines = "".join(f"{name} = {value}\n" for name, value in host_settings.items())
        self.run(f"printf '[host]\n%s' {shlex.quote(lines)} >/etc/deskd/deskd.conf")

    def qemu_pids(self):
        return set(self.attempt("pgrep -f '^/usr/bin/qemu-system.* guest=deskd-'").stdout.split())

    def qemu_pid(self, desktop):
        description = self.run(f'grep -l \'"id":"{desktop}"\' /var/lib/deskd/machines/*/description.json')
        return str(json.loads(self.run(f"cat $(dirname {description})/process.json"))["pid"])

    def process_status(self, pid):
        lines = self.run(f"cat /proc/{pid}/status").splitlines()
        return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}

    def close_everything(self):
        for desktop in self.ids("list"):
            self.run(f"deskctl close {desktop}")
        for state in self.ids("states"):
            self.run(f"deskctl state delete {state}")

    def check_qemu_is_unprivileged(self):
        statuses = [self.process_status(pid) for pid in self.qemu_pids()]
        uids = {status["Uid"][0] for status in statuses}
        assert len(uids) == len(statuses) >= 2, "each QEMU has a uid of its own"
        for status in statuses:
            assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
            assert int(status["CapPrm"][0], 16) == 0
            assert status["Seccomp"] == ["2"]
            self.check_qemu_writes_only_its_own(status)

    def check_qemu_writes_only_its_own(self, status):
        pid, user = status["Pid"][0], f"--reuid={status['Uid'][0]} --regid={status['Gid'][0]} --clear-groups"
        self.run(f"grep -qs deskd-deadline /proc/{pid}/task/*/comm")
        # The mode of a link in /proc/PID/fd is that of the descriptor.
        writers = "-lname '/var/lib/deskd/*' -perm -u=w -printf '%l '"
        held = self.attempt(f"find /proc/{pid}/fd {writers}").stdout.split()
        files = "$(find /var/lib/deskd/images/.builds /var/lib/deskd/machines /var/lib/deskd/snapshots)"
        allowed = self.run(f"setpriv {user} sh -c 'for f; do [ ! -w $f ] || echo $f; done' - {files}").split()
        folder = self.run(f"readlink /proc/{pid}/cwd")
        others = [path for path in allowed if path != f"{folder}/link"]
        assert len(others) == 1 and "/overlay-" in others[0] and {*held} <= {*others}, (held, allowed)

    def stop_deskd_and_pass_deadlines(self):
        """Leaves deskd stopped, and every desktop's QEMU."""
        self.run("systemctl stop deskd.socket deskd.service")
        # A lease that is short enough could end before deskd has stopped, so the deadline is brought forward by hand.
        self.run("for file in /var/lib/deskd/machines/*/deadline; do head -c 8 /dev/zero 1<>$file; done")
        pids = self.qemu_pids()
        assert pids
        wait_until(lambda: all(self.process_status(pid)["State"][0] == "T" for pid in pids), "every QEMU has stopped")
