/* The planner, and the check of its reply. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collector.h"
#include "observe/module_code.h"
#include "observe/plan_check.h"

#define QUERIES 4

extern const struct planner ember_planner;

struct request {
    struct planner_request head;
    struct planner_query queries[QUERIES];
    char texts[QUERIES][32];
};

/* The last pattern, and the damage to the reply, are the end of the file. */
static void ask(struct elf_source source, struct request *request, const uint8_t *end)
{
    memcpy(request->texts[QUERIES - 1], end - sizeof *request->texts, sizeof *request->texts - 1);
    for (uint32_t i = 0; i < QUERIES; i++) {
        uint32_t text = (uint32_t)(request->texts[i] - (char *)request);
        request->queries[i] = (struct planner_query){.number = i, .written = text, .pattern = text};
    }
    struct elf_source files[PLANNER_FILES];
    for (size_t i = 0; i < PLANNER_FILES; i++)
        files[i] = i == PLANNER_FILE ? source : ELF_SOURCE_NONE;
    struct planner_bytes reply;
    if (!ember_planner.answer(files, &request->head, &reply))
        return;
    for (const uint8_t *at = end - 12; at < end && reply.size_bytes; at += 3)
        ((uint8_t *)reply.start)[(size_t)(at[0] | at[1] << 8) % reply.size_bytes] ^= at[2];
    struct plans plans;
    plan_check_reply(reply, &request->head.image, QUERIES, &plans);
    plans_deinit(&plans);
}

void fuzz_plans(const uint8_t *bytes, size_t size)
{
    struct request request = {.head = {.query_count = QUERIES, .wants_near_names = true},
                              .texts = {"*", "ma*n(<", "mian"}};
    struct elf_source source = {.file = memfd_create("fuzzed", 0)};
    struct module_code code;
    if (write(source.file, bytes, size) != (ssize_t)size)
        abort();
    if (module_code_init(&code, source) && module_code_read_image(&code, &request.head.image))
        ask(source, &request, bytes + size);
    close(source.file);
}
