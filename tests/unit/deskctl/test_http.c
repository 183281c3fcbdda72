#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "client/http.h"

Test(http, silence_is_a_failure_of_the_kind_that_is_tried_again, .timeout = 120)
{
    char folder[] = "/tmp/deskctl-test-XXXXXX";
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_FORMAT(address.sun_path, "%s/socket", mkdtemp(folder));
    AUTO_CLOSE int mute = socket(AF_UNIX, SOCK_STREAM, 0);
    cr_assert(bind(mute, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(mute, 1) == 0);

    Client client = {address.sun_path, .silence_ms = 1};
    AUTO_RESPONSE Response response = {0};
    Error error;
    int result = client_transfer(&client, "GET", "/v1/events", NULL, NULL, &response, &error);
    curl_easy_cleanup(client.curl);
    unlink(address.sun_path);
    rmdir(folder);
    cr_assert(result == -EIO && strstr(error.message, "silent"), "%s", error.message);
}
