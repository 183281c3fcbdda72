#!/bin/bash
# The command "browser": Chromium with its debugging port, which it opens only on a profile that is not its default.
set -eu

cat >/usr/local/bin/browser <<'END'
#!/bin/sh
exec /usr/lib/chromium/chromium --user-data-dir="$HOME/.config/browser" --remote-debugging-port=9222 --no-first-run \
    --no-default-browser-check --password-store=basic --disable-gpu --disable-background-networking \
    --ipc-connection-timeout=300 --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup \
    --force-renderer-accessibility --start-maximized "${@:-about:blank}"
END
chmod 755 /usr/local/bin/browser
