#!/bin/bash
# The command "miniwob": the pages on port 8000, and a browser that shows nothing but a page. No key or click leads to
# a terminal or to the developer tools, from which a policy could set its own reward.
set -eu

cat >/etc/xdg/openbox/rc.xml <<'END'
<openbox_config xmlns="http://openbox.org/3.4/rc"><desktops><number>1</number></desktops><keyboard/><mouse/></openbox_config>
END
mkdir -p /etc/chromium/policies/managed
cat >/etc/chromium/policies/managed/miniwob.json <<'END'
{
    "URLBlocklist": ["*", "javascript://*", "devtools://*", "view-source:*"],
    "URLAllowlist": ["http://localhost:8000"],
    "AllowFileSelectionDialogs": false,
    "PrintingEnabled": false,
    "PasswordManagerEnabled": false,
    "AutofillAddressEnabled": false,
    "SpellcheckEnabled": false,
    "TranslateEnabled": false
}
END
# A blinking caret would give one seed two pictures.
echo gtk-cursor-blink=false >>/home/user/.config/gtk-3.0/settings.ini

cat >/usr/local/bin/miniwob <<'END'
#!/bin/sh
pkill 'lxterminal|lxpanel'
busybox httpd -p 127.0.0.1:8000 -h /opt/miniwob
unset ACCESSIBILITY_ENABLED
exec /usr/lib/chromium/chromium --user-data-dir="$HOME/.config/miniwob" --remote-debugging-port=9222 --no-first-run \
    --password-store=basic --disable-gpu --disable-background-networking --disable-smooth-scrolling --kiosk \
    --ipc-connection-timeout=300 --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup \
    http://localhost:8000/miniwob/click-test.html
END
chmod 755 /usr/local/bin/miniwob
