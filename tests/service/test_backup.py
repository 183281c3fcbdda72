from host import wait_until

# As docs/operating.md gives it.
RESTORE = """
systemctl stop deskd.socket deskd.service
rm -f /var/lib/deskd/deskd.db-wal /var/lib/deskd/deskd.db-shm
install -m 600 /var/backups/deskd.db /var/lib/deskd/deskd.db
systemctl start deskd
"""


def test_restoring_keeps_what_the_backup_names_and_removes_what_is_newer(host):
    kept = host.create_marked("backup")
    closed = host.run("deskctl create")
    kept_state, deleted_state = (host.run(f"deskctl save {kept}") for _ in range(2))
    host.run("deskctl workspace create early; deskctl backup /var/backups/deskd.db")

    host.run(f"deskctl workspace create late; deskctl close {closed}; deskctl state delete {deleted_state}")
    newer = host.run("deskctl create")
    snapshots = set(host.run("ls /var/lib/deskd/snapshots").split())
    host.run(f"deskctl save {newer}")
    newer_snapshots = set(host.run("ls /var/lib/deskd/snapshots").split()) - snapshots
    machines = host.qemu_pids()
    host.run(RESTORE)

    assert {record["name"] for record in host.deskctl("workspaces")["items"]} == {"default", "early"}
    assert host.ids("list") == {kept}
    assert host.closed_reason(closed) == "failed: QEMU ended while deskd was down"
    assert host.deskctl(f"show {newer}")["code"] == "not_found"
    wait_until(lambda: len(machines & host.qemu_pids()) == 1, "the newer desktop has ended")
    assert newer_snapshots
    wait_until(lambda: not newer_snapshots & {*host.run("ls /var/lib/deskd/snapshots").split()}, "its state is gone")

    assert host.ids("states") == {kept_state, deleted_state}
    assert host.attempt(f"deskctl fork {deleted_state}").returncode == 1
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
