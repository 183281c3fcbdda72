#include "servers.h"

#include <dirent.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <deskd/memory.h>
#include <deskd/text.h>

enum {
    LISTENERS_MAX = 64
};

typedef struct Listener {
    unsigned port;
    unsigned long inode;
    bool is_in_use;
    pid_t owner; /* 0 until it has been looked for, and -1 if it was not found */
} Listener;

typedef struct Listeners {
    Listener items[LISTENERS_MAX];
    size_t count;
} Listeners;

/* The table lists listening sockets first. A connection that is not accepted yet is there too, on the server's port. */
static void read_table(const char *path, Listeners *listeners)
{
    FILE *table = fopen(path, "re");
    if (!table)
        return;
    for (char line[256]; fgets(line, sizeof(line), table);) {
        Listener socket = {0};
        unsigned state = 0;
        /* NOLINTNEXTLINE(cert-err34-c) */
        if (sscanf(line, "%*s %*[^:]:%x %*s %x %*s %*s %*s %*s %*s %lu", &socket.port, &state, &socket.inode) != 3)
            continue;
        if (state == TCP_LISTEN && listeners->count < LISTENERS_MAX)
            listeners->items[listeners->count++] = socket;
        for (size_t i = 0; state == TCP_ESTABLISHED && i < listeners->count; i++)
            listeners->items[i].is_in_use |= listeners->items[i].port == socket.port;
    }
    fclose(table);
}

static bool holds(pid_t pid, const char *wanted)
{
    char text[NAME_SIZE];
    DIR *folder = opendir(TEXT_FORMAT(text, "/proc/%d/fd", pid));
    if (!folder)
        return false;
    bool is_held = false;
    for (const struct dirent *entry; !is_held && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, text, sizeof(text) - 1);
        text[MAX(length, 0)] = '\0';
        is_held = text_equal(text, wanted);
    }
    closedir(folder);
    return is_held;
}

/* Not the first process, which holds sockets for others, and from which everything descends. */
static pid_t find_owner(const Processes *processes, unsigned long inode)
{
    char wanted[NAME_SIZE];
    TEXT_FORMAT(wanted, "socket:[%lu]", inode);
    for (const Task *task = processes->items; task < processes->items + processes->count; task++)
        if (task->pid > 1 && !task->is_kernel && holds(task->pid, wanted))
            return task->pid;
    return -1;
}

void servers_in_use(const Processes *processes, void (*found)(void *context, pid_t pid), void *context)
{
    /* Finding an owner reads every process's descriptors, so owners are remembered. */
    static Listeners before;
    Listeners now = {0};
    read_table("/proc/net/tcp", &now);
    read_table("/proc/net/tcp6", &now);
    for (Listener *listener = now.items; listener < now.items + now.count; listener++) {
        for (const Listener *known = before.items; known < before.items + before.count; known++)
            if (known->inode == listener->inode && (known->owner < 0 || processes_find(processes, known->owner)))
                listener->owner = known->owner;
        if (listener->is_in_use && listener->owner == 0)
            listener->owner = find_owner(processes, listener->inode);
        if (listener->is_in_use && listener->owner > 0)
            found(context, listener->owner);
    }
    before = now;
}
