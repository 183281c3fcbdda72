<!-- The baseline: deskd's lean machine and tuning, with ordinary memory. -->
<domain type="{type}" xmlns:qemu="http://libvirt.org/schemas/domain/qemu/1.0">
  <name>{name}</name>
  <uuid>{uuid}</uuid>
  <memory unit="MiB">{memory_mib}</memory>
  <vcpu>{vcpus}</vcpu>
  <features>
    <acpi/>
    <apic/>
    {features}
  </features>
  <cpu mode="{cpu_mode}" check="none">
    {cpu}
    <topology sockets="1" cores="{vcpus}" threads="1"/>
  </cpu>
  <os>
    <type arch="x86_64" machine="{machine_type}">hvm</type>
    <kernel>{build}/kernel</kernel>
    <initrd>{build}/initrd</initrd>
    <cmdline>{kernel_arguments}</cmdline>
  </os>
  <devices>
    <emulator>/usr/bin/qemu-system-x86_64</emulator>
    <disk type="file" device="disk">
      <driver name="qemu" type="qcow2" cache="unsafe"/>
      <source file="{folder}/{name}.qcow2"/>
      <target dev="vda" bus="virtio"/>
    </disk>
    <serial type="null"/>
    <controller type="virtio-serial" ports="2"/>
    <channel type="unix">
      <source mode="bind" path="{folder}/{name}.agent"/>
      <target type="virtio" name="org.deskd.agent"/>
    </channel>
    <video>
      <model type="virtio">
        <resolution x="{screen_width}" y="{screen_height}"/>
      </model>
    </video>
    {interface}
    <memballoon model="none"/>
    <controller type="usb" model="none"/>
  </devices>
  <qemu:capabilities>
    <qemu:del capability="cpu-unavailable-features"/>
  </qemu:capabilities>
</domain>
