#include <deskd/id.h>

#include <sodium.h>
#include <string.h>

#include <deskd/text.h>

enum {
    RANDOM_BYTES = 6
};

void id_new(IdKind kind, char id[ID_SIZE])
{
    unsigned char bytes[RANDOM_BYTES];
    randombytes_buf(bytes, sizeof(bytes));
    id[0] = (char)kind;
    id[1] = '-';
    sodium_bin2hex(id + 2, ID_SIZE - 2, bytes, sizeof(bytes));
}

void id_derive(IdKind kind, const char *other, char id[ID_SIZE])
{
    text_format(id, ID_SIZE, "%c%s", kind, other + 1);
}

bool id_is(IdKind kind, const char *text)
{
    size_t digits = 2 * RANDOM_BYTES;
    return text[0] == (char)kind && text[1] == '-' && strspn(text + 2, "0123456789abcdef") == digits &&
           text[2 + digits] == '\0';
}

void id_fingerprint(const char *text, char fingerprint[FINGERPRINT_SIZE])
{
    unsigned char hash[(FINGERPRINT_SIZE - 1) / 2];
    crypto_generichash(hash, sizeof(hash), (const unsigned char *)text, strlen(text), NULL, 0);
    sodium_bin2hex(fingerprint, FINGERPRINT_SIZE, hash, sizeof(hash));
}
