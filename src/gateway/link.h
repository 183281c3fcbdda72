/* Moves frames between QEMU and the tap. Whichever side is slower holds the other back. */
#pragma once

void link_serve(int qemu_fd, int tap);
