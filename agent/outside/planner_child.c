#include "outside/planner_child.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/planner_library.h"
#include "observe/plans.h"
#include "outside/parser_child.h"

_Static_assert(PLANNER_FILES <= PARSER_MOST_FILES, "they can all be sent");

static void send_reply(const void *bytes, uint64_t size_bytes)
{
    parser_child_send(&size_bytes, sizeof size_bytes);
    parser_child_send(bytes, size_bytes);
}

static void send_failure(const char *text)
{
    struct {
        struct planner_record record;
        char text[512];
    } reply = {{.kind = RECORD_FAILURE, .text_bytes = sizeof reply.text}, ""};
    memcpy(reply.text, text, strnlen(text, sizeof reply.text - 1));
    send_reply(&reply, sizeof reply);
}

static void serve(const struct planner *planner, const char *failure)
{
    struct planner_envelope envelope;
    int files[PARSER_MOST_FILES];
    parser_child_await(&envelope, sizeof envelope, files);
    struct planner_request *request = parser_child_receive(envelope.size_bytes);
    struct elf_source sources[PLANNER_FILES];
    size_t count = 0;
    for (size_t i = 0; i < PLANNER_FILES; i++)
        sources[i] = (struct elf_source){.file = envelope.files >> i & 1 ? files[count++] : -1};
    struct planner_bytes reply = {0};
    if (planner && planner->answer(sources, request, &reply))
        send_reply(reply.start, reply.size_bytes);
    else
        send_failure(planner ? PLANS_NO_MEMORY : failure);
    free(reply.start);
    free(request);
    while (count)
        close(files[--count]);
}

void planner_child_run_if_meant(void)
{
    if (!parser_child_is_called(PLANNER_CHILD_NAME))
        return;
    const char *failure = NULL;
    const struct planner *planner = planner_library_load("..", &failure);
    parser_child_confine();
    for (;;)
        serve(planner, failure);
}
