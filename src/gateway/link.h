/* Moves frames between QEMU and the tap. Whichever side is slower holds the other back. */
#pragma once

/* With `tap` below 0, every packet is refused. */
void link_serve(int qemu_fd, int tap);
