<domain type="qemu" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
  <name>deskd-m-0123456789ab</name>
  <uuid>de5cd000-0000-4000-8000-0123456789ab</uuid>
  <metadata>
    <deskd:instance xmlns:deskd="urn:deskd:machine:1">h-0123456789ab</deskd:instance>
  </metadata>
  <seclabel type="static" model="dac" relabel="no">
    <label>+1879048199:+64055</label>
  </seclabel>
  <memory unit="MiB">4096</memory>
  <memoryBacking><nosharepages/></memoryBacking>
  <vcpu>4</vcpu>
  <features>
    <acpi/>
    <apic/>
    <tcg><tb-cache unit="MiB">64</tb-cache></tcg>
  </features>
  <cpu mode="custom" check="none">
    <model fallback="forbid">qemu64</model>
    <feature policy="require" name="ssse3"/>
    <feature policy="require" name="sse4.1"/>
    <feature policy="require" name="sse4.2"/>
    <feature policy="require" name="popcnt"/>
    <feature policy="disable" name="svm"/>
    <topology sockets="1" cores="4" threads="1"/>
  </cpu>
  <os>
    <type arch="x86_64" machine="pc-i440fx-7.2">hvm</type>
    <kernel>/var/lib/deskd/images/.builds/i-0123456789ab/kernel</kernel>
    <initrd>/var/lib/deskd/images/.builds/i-0123456789ab/initrd</initrd>
    <cmdline>root=/dev/vda rw</cmdline>
  </os>
  <on_reboot>restart</on_reboot>
  <on_poweroff>destroy</on_poweroff>
  <pm>
    <suspend-to-mem enabled="no"/>
    <suspend-to-disk enabled="no"/>
  </pm>
  <clock offset="utc"/>
  <devices>
    <emulator>/usr/bin/qemu-system-x86_64</emulator>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" cache="unsafe" error_policy="stop" rerror_policy="report"/>
      <source file="/var/lib/deskd/machines/m-0123456789ab/overlay-0"/>
      <backingStore type="file">
        <format type="raw"/>
        <source file="/var/lib/deskd/images/.builds/i-0123456789ab/disk"/>
        <backingStore/>
      </backingStore>
      <target dev="vda" bus="virtio"/>
      <address type="pci" slot="4"/>
    </disk>
    <serial type="null"/>
    <controller type="virtio-serial" ports="2">
      <address type="pci" slot="3"/>
    </controller>
    <channel type="unix">
      <source mode="bind" path="/var/lib/deskd/machines/m-0123456789ab/agent"/>
      <target type="virtio" name="org.deskd.agent"/>
    </channel>
    <video>
      <model type="virtio">
        <resolution x="1280" y="800"/>
      </model>
      <address type="pci" slot="2"/>
    </video>
    <memballoon model="none"/>
    <controller type="usb" model="none"/>
  </devices>
  <qemu:commandline>
    <qemu:arg value="-object"/>
    <qemu:arg value="memory-backend-file,id=deskd-ram,size=4096M,mem-path=/var/lib/deskd/images/.builds/i-0123456789ab/memory,share=off"/>
    <qemu:arg value="-machine"/>
    <qemu:arg value="memory-backend=deskd-ram"/>
    <qemu:arg value="-blockdev"/>
    <qemu:arg value="driver=file,node-name=deskd-firmware,filename=/usr/share/seabios/bios-256k.bin,read-only=on,locking=off"/>
    <qemu:arg value="-machine"/>
    <qemu:arg value="pflash0=deskd-firmware"/>
    <qemu:arg value="-global"/>
    <qemu:arg value="migration.send-configuration=off"/>
    <qemu:arg value="-incoming"/>
    <qemu:arg value="defer"/>
    <qemu:arg value="-qmp"/>
    <qemu:arg value="unix:new/qmp,server=on,wait=off"/>
    <qemu:env name="LD_PRELOAD" value="/usr/libexec/deskd/deskd-preload.so"/>
    <qemu:env name="DESKD_FOLDER" value="/var/lib/deskd/machines/m-0123456789ab"/>
    <qemu:env name="DESKD_MEMORY" value="/var/lib/deskd/images/.builds/i-0123456789ab/memory"/>
  </qemu:commandline>
  <qemu:capabilities>
    <qemu:del capability="cpu-unavailable-features"/>
  </qemu:capabilities>
</domain>
