#include "outside/parser_child.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/passed_files.h"
#include "outside/lockdown.h"

void parser_child_require(bool holds)
{
    if (!holds)
        _exit(EXIT_FAILURE);
}

bool parser_child_is_called(const char *name)
{
    return strcmp(program_invocation_name, name) == 0;
}

void parser_child_confine(void)
{
    prctl(PR_SET_NAME, program_invocation_name);
    closefrom(STDIN_FILENO + 1);
    parser_child_require(lockdown_enter());
}

void parser_child_await(void *request, size_t size_bytes, int files[PARSER_MOST_FILES])
{
    struct {
        struct files_header header;
        int files[PARSER_MOST_FILES];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){request, size_bytes},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    if (recvmsg(STDIN_FILENO, &message, MSG_WAITALL) != (ssize_t)size_bytes)
        _exit(EXIT_SUCCESS);
    for (size_t i = 0; i < PARSER_MOST_FILES; i++)
        files[i] = i < files_header_count(control.header) ? control.files[i] : -1;
}

void *parser_child_receive(size_t size_bytes)
{
    char *bytes = malloc(size_bytes);
    parser_child_require(bytes);
    for (ssize_t done = 0, more; (size_t)done < size_bytes; done += more)
        parser_child_require((more = recv(STDIN_FILENO, bytes + done, size_bytes - (size_t)done, 0)) > 0);
    return bytes;
}

void parser_child_send(const void *bytes, size_t size_bytes)
{
    for (ssize_t done = 0, more; (size_t)done < size_bytes; done += more)
        parser_child_require(
            (more = send(STDIN_FILENO, (const char *)bytes + done, size_bytes - (size_t)done, 0)) > 0);
}
