/* What the gateway gives up, in three steps, before it reads a byte of the guest's. */
#pragma once

#include <sys/types.h>

#include <deskd/error.h>

/* Before any thread starts. Root becomes `uid`, and any other user enters a user namespace. Either way the process can
 * still make a network namespace with a tap, but can open no file other than those that resolving needs. */
int confine_begin(uid_t uid, Error *error);
/* On each thread, once that is made: keeps only the capability to listen on the low ports that guests connect to. */
int confine_thread(Error *error);
/* Last, for all threads: refuses every system call that the gateway does not use. */
int confine_finish(Error *error);
