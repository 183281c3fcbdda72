#include "moved.h"

#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <stdio.h>
#include <string.h>

#include <deskd/log.h>
#include <deskd/memory.h>
#include <deskd/text.h>

#include "vm/files/files.h"

#define MARKER_FILE "moved"

/* The monitor is at DATA/lv/lib/qemu/domain-N-ID/monitor.sock. Returns DATA for the caller to free, or NULL. */
static char *noted_data_dir(xmlXPathContext *notes)
{
    xmlXPathObject *monitor = memory_checked(xmlXPathEval(BAD_CAST "string(/domstatus/monitor/@path)", notes));
    char *path = text_new("%s", (const char *)monitor->stringval);
    xmlXPathFreeObject(monitor);
    for (int level = 0; level < 5; level++) {
        char *slash = strrchr(path, '/');
        if (!slash) {
            free(path);
            return NULL;
        }
        *slash = '\0';
    }
    return path;
}

static void replace_folder(xmlXPathContext *notes, const char *old, const char *new)
{
    xmlXPathObject *attributes = memory_checked(xmlXPathEval(BAD_CAST "//@*", notes));
    for (int i = 0; i < xmlXPathNodeSetGetLength(attributes->nodesetval); i++) {
        xmlNode *attribute = attributes->nodesetval->nodeTab[i];
        AUTO_FREE char *value = memory_checked(xmlNodeGetContent(attribute));
        if (strncmp(value, old, strlen(old)) != 0 || value[strlen(old)] != '/')
            continue;
        AUTO_FREE char *path = text_new("%s%s", new, value + strlen(old));
        xmlSetProp(attribute->parent, attribute->name, BAD_CAST path);
    }
    xmlXPathFreeObject(attributes);
}

static bool save(xmlDoc *document, const char *path)
{
    AUTO_FREE char *draft = text_new("%s.new", path);
    FILE *out = fopen(draft, "we");
    if (!out)
        return false;
    bool written = xmlDocDump(out, document) >= 0;
    return fclose(out) == 0 && written && rename(draft, path) == 0;
}

void moved_correct_paths(const char *data_dir, const char *root, const char *folder)
{
    const char *machine = basename(folder);
    AUTO_FREE char *path = text_new("%s/run/qemu/%s.xml", root, machine);
    FILE *in = fopen(path, "re");
    if (!in)
        return;
    xmlDoc *document = xmlReadFd(fileno(in), NULL, NULL, XML_PARSE_NONET | XML_PARSE_NOERROR | XML_PARSE_NOWARNING);
    fclose(in);
    if (!document)
        return;

    xmlXPathContext *notes = memory_checked(xmlXPathNewContext(document));
    AUTO_FREE char *old = noted_data_dir(notes);
    if (old && !text_equal(old, data_dir)) {
        Error ignored;
        file_create_text(folder, MARKER_FILE, "", 0600, &ignored);
        replace_folder(notes, old, data_dir);
        if (save(document, path))
            log_message(LOG_INFO, "%s has moved here from %s", machine, old);
        else
            log_message(LOG_ERR, "%s has moved here from %s, but %s cannot be corrected", machine, old, path);
    }
    xmlXPathFreeContext(notes);
    xmlFreeDoc(document);
}

bool moved_since_launch(const char *folder)
{
    AUTO_FREE char *marker = text_new("%s/" MARKER_FILE, folder);
    return access(marker, F_OK) == 0;
}
