from host import wait_until

# As docs/operating.md gives it.
RESTORE = """
systemctl stop deskd.socket deskd.service
rm -f /var/lib/deskd/deskd.db-wal /var/lib/deskd/deskd.db-shm
install -m 600 /var/backups/deskd.db /var/lib/deskd/deskd.db
systemctl start deskd
"""

# A second daemon on the same libvirtd, for which /var/lib/deskd leads to a copy.
START_COPY = """
mkdir -p /srv/images /srv/copy; chmod 711 /srv/copy; mount --rbind /var/lib/deskd/images /srv/images
deskctl backup /srv/copy/deskd.db; cp -a /var/lib/deskd/machines /var/lib/deskd/snapshots /srv/copy
printf '[host]\\nimages_dir = /srv/images\\nspares = 0\\n' >/srv/copy.conf
systemd-run --unit=copy --socket-property=ListenStream=/run/copy.sock --property=TemporaryFileSystem=/var/lib \\
    sh -c 'ln -s /srv/copy /var/lib/deskd; exec deskd --config /srv/copy.conf'
"""
COPY = "--socket /run/copy.sock"


def test_restoring_keeps_what_the_backup_names_and_sets_aside_what_is_newer(host):
    kept = host.create_marked("backup")
    closed = host.run("deskctl create")
    kept_state, deleted_state = (host.run(f"deskctl save {kept}") for _ in range(2))
    host.run("deskctl workspace create early; deskctl backup /var/backups/deskd.db")

    host.run(f"deskctl workspace create late; deskctl close {closed}; deskctl state delete {deleted_state}")
    newer = host.create_marked("newer")
    newer_state = host.run(f"deskctl save {newer}")
    machines = host.qemu_pids()
    host.run(RESTORE)

    assert {record["name"] for record in host.deskctl("workspaces")["items"]} == {"default", "early"}
    assert host.ids("list") == {kept}
    assert host.closed_reason(closed) == "failed: QEMU ended while deskd was down"
    assert host.deskctl(f"show {newer}")["code"] == "not_found"
    wait_until(lambda: len(machines & host.qemu_pids()) == 1, "the newer desktop has ended")
    wait_until(lambda: len(host.ids("aside")) == 2, "it is set aside, and so is its state")

    assert host.ids("states") == {kept_state}
    assert host.closed_reason(deleted_state) == "failed: it was deleted after this database was backed up"
    assert newer_state in host.ids("aside")
    for state in host.ids("aside"):
        host.run(f"deskctl aside take-back {state}")
        assert host.has_mark(host.fork(state)[0], "newer")
    assert host.has_mark(kept, "backup")
    assert host.has_mark(host.fork(kept_state)[0], "backup")


def test_a_lost_state_comes_back_with_a_copy_of_its_files(host):
    desktop = host.create_marked("files")
    state = host.run(f"deskctl save {desktop}")
    host.run(f"deskctl close {desktop}; deskctl backup /var/backups/deskd.db")
    host.run("systemctl stop deskd.socket deskd.service; cd /var/lib/deskd; cp -a snapshots /var/backups")
    host.run("cd /var/lib/deskd; rm -r deskd.db* machines snapshots; cp -a /var/backups/snapshots .")
    host.run(RESTORE)
    assert host.has_mark(host.fork(state)[0], "files")


def test_a_copy_on_the_same_libvirtd_and_the_original_leave_each_others_desktops_alone(host):
    named = host.create_marked("named")
    state = host.run(f"deskctl save {named}")
    host.run(START_COPY)
    try:
        later = host.create_marked("later")
        assert "is a copy" in host.deskctl(f"{COPY} show {named}")["details"]["closed_reason"]
        own = host.run(f"deskctl {COPY} fork {state}")
        host.run("systemctl restart deskd")
        assert host.has_mark(host.fork(named)[0], "named")
        assert host.has_mark(host.fork(later)[0], "later")
        assert host.run(f"deskctl {COPY} exec {own} -- cat /dev/shm/mark") == "named"
        host.run(f"deskctl {COPY} close {own}; deskctl {COPY} state delete {state}")
    finally:
        host.run("systemctl stop copy.socket copy.service; rm -r /srv/copy; mount --make-rprivate /srv/images")
        host.run("umount -R /srv/images")
