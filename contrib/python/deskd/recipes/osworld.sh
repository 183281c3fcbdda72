#!/bin/bash
# Makes Debian's programs answer to the names, paths and first settings that OSWorld's tasks assume.
set -eu

home=/home/user
as_user=(runuser -u user -- env "HOME=$home" LANG=C.UTF-8)

echo /opt/python >"$(python3 -c 'import site; print(site.getsitepackages()[0])')/osworld.pth"
python3 -m compileall -q /opt/python
# Python's Xlib prints a warning if this file has no entry, and evaluators would read that as their answer.
printf '\377\377\0\0\0\00299\0\4none\0\0' >"$home/.Xauthority"
printf '[global]\nbreak-system-packages = true\n' >/etc/pip.conf

# Tasks end the browser with "pkill chrome", and read its profile. Chromium opens a debugging port only on a profile
# that is not its own default.
ln /usr/lib/chromium/chromium /usr/lib/chromium/chrome
cat >/usr/bin/google-chrome <<'END'
#!/bin/sh
export CHROME_DESKTOP=google-chrome.desktop
exec /usr/lib/chromium/chrome --user-data-dir="$HOME/.config/google-chrome" --no-first-run --no-default-browser-check \
    --ipc-connection-timeout=300 --disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup \
    --password-store=basic --disable-gpu --force-renderer-accessibility --start-maximized --remote-debugging-port=1337 "$@"
END
chmod 755 /usr/bin/google-chrome
ln -s google-chrome /usr/bin/google-chrome-stable
sed 's|^Exec=[^ ]*|Exec=google-chrome|' /usr/share/applications/chromium.desktop >/usr/share/applications/google-chrome.desktop
rm /usr/share/applications/chromium.desktop
update-desktop-database

sed -i 's|<command>lxterminal</command>|<command>gnome-terminal</command>|' /etc/xdg/openbox/rc.xml
rm "$home"/Desktop/*.desktop
"${as_user[@]}" mkdir -p "$home"/{Music,Pictures,Public,Templates,Videos,.config/vlc}

# Some tasks would otherwise be solved before they begin: the zone is not UTC, the volume not full, the player not VLC.
ln -sf /usr/share/zoneinfo/America/Los_Angeles /etc/localtime
echo America/Los_Angeles >/etc/timezone
printf 'load-module module-null-sink sink_name=speakers\nset-sink-volume speakers 32768\n' >/etc/pulse/default.pa.d/osworld.pa
{
    echo '[Default Applications]'
    for program in google-chrome org.gnome.{gedit,Nautilus,Evince,eog,Totem} libreoffice-{writer,calc,impress}; do
        sed -n 's/^MimeType=//p' "/usr/share/applications/$program.desktop" | tr ';' '\n' | sed -n "s/.\+/&=$program.desktop/p"
    done | awk -F = '!seen[$1]++ || $1 ~ /^(image|application\/pdf)/'
} >/etc/xdg/mimeapps.list

printf '[qt]\nqt-privacy-ask=0\n[core]\nextraintf=http\n[lua]\nhttp-password=password\n' | "${as_user[@]}" tee "$home/.config/vlc/vlcrc"

saves_as() {
    echo "<node oor:name=\"com.sun.star.$1\"><prop oor:name=\"ooSetupFactoryDefaultFilter\"><value>$2</value></prop></node>"
}
cat >/usr/lib/libreoffice/share/registry/osworld.xcd <<END
<oor:data xmlns:oor="http://openoffice.org/2001/registry">
<dependency file="main"/><dependency file="writer"/><dependency file="calc"/><dependency file="impress"/>
<oor:component-data oor:name="Common" oor:package="org.openoffice.Office">
<node oor:name="Misc"><prop oor:name="ShowTipOfTheDay"><value>false</value></prop></node>
<node oor:name="Save"><node oor:name="Document"><prop oor:name="WarnAlienFormat"><value>false</value></prop></node></node>
</oor:component-data>
<oor:component-data oor:name="Setup" oor:package="org.openoffice">
<node oor:name="Product"><prop oor:name="ooSetupLastVersion"><value>99.9</value></prop></node>
<node oor:name="Office"><node oor:name="Factories">
$(saves_as text.TextDocument 'MS Word 2007 XML')
$(saves_as sheet.SpreadsheetDocument 'Calc MS Excel 2007 XML')
$(saves_as presentation.PresentationDocument 'Impress MS PowerPoint 2007 XML')
</node></node>
</oor:component-data>
</oor:data>
END

# A first start makes a profile, which takes minutes in an emulated desktop. Tasks also edit Chrome's before it starts.
"${as_user[@]}" timeout 5m /usr/lib/chromium/chrome --user-data-dir="$home/.config/google-chrome" --headless --no-sandbox \
    --disable-gpu --disable-dev-shm-usage --host-resolver-rules='MAP * ~NOTFOUND' --dump-dom about:blank
rm -f "$home"/.config/google-chrome/Singleton*
test -s "$home/.config/google-chrome/Default/Preferences"
"${as_user[@]}" soffice --headless --terminate_after_init
"${as_user[@]}" gimp --no-interface --batch '(gimp-quit 0)'
