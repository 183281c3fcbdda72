/* The QMP commands that libvirt has no good call for. They block.
 *
 * Whatever QEMU writes for us goes into a memfd that is passed to it. So it needs no writable folder, and AppArmor,
 * which does not mediate such files, needs no rule and no reload. */
#pragma once

#include <deskd/text.h>

#include "qmp.h"

/* An anonymous file that QEMU can open by the name in `path`. One serves for as long as the connection to libvirt,
 * since QEMU before 9.1 never lets go of one that is taken back while its guest is paused. */
typedef struct OutputFile {
    const Monitor *monitor;
    int fd;
    int writer; /* shares its position with QEMU's descriptor */
    int set;    /* QEMU's number for it */
    char path[NAME_SIZE];
} OutputFile;

#define OUTPUT_FILE_NONE ((OutputFile){.fd = -1, .writer = -1, .set = -1})

/* Does nothing if it is open already. */
int output_file_open(const Monitor *monitor, OutputFile *output, Error *error);
/* Frees what QEMU wrote, and makes the file ready for its next use. */
void output_file_empty(const OutputFile *output);
/* Takes it back from QEMU, and closes it. */
void output_file_close(OutputFile *output);

/* libvirt follows by QEMU's events. */
int monitor_set_running(const Monitor *monitor, bool running, Error *error);

/* Such as "running", "paused", or "io-error" if a write has failed. */
int monitor_status(const Monitor *monitor, char status[NAME_SIZE], Error *error);

/* The state of a paused machine, all but its RAM and disk. */
int monitor_save_devices(const OutputFile *output, Error *error);
/* Loads that state from `fd` into a machine that waits for it, and leaves the machine paused. */
int monitor_load_devices(const Monitor *monitor, int fd, Error *error);

/* The screen, as a binary PPM. */
int monitor_dump_screen(const OutputFile *output, Error *error);

/* The paths of the files that make up the disk, lowest first, as a new array. Fails while a job changes them. */
int monitor_disk_files(const Monitor *monitor, json_t **paths, Error *error);

/* The versioned name behind an alias such as "pc". */
int monitor_machine_type(const Monitor *monitor, char machine_type[NAME_SIZE], Error *error);
