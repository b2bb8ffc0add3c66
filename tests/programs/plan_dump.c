/* plan_dump LIBRARY FILE [--thorough] PATTERN...: prints the planner's checked reply, as a line of JSON for
 * each function and note. A pattern that is a number is an offset. It is linked with observe/plan_check.c. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "observe/plan_check.h"

static struct image read_image(int file)
{
    struct image image = {.code_start = UINT32_MAX};
    Elf64_Ehdr header;
    Elf64_Phdr segments[32];
    if (pread(file, &header, sizeof header, 0) < 0 ||
        pread(file, segments, sizeof segments, (off_t)header.e_phoff) < 0)
        abort();
    for (const Elf64_Phdr *at = segments; at < segments + header.e_phnum; at++) {
        if (at->p_type == PT_LOAD && !at->p_offset)
            image.first_address = at->p_vaddr;
        uint32_t offset = (uint32_t)(at->p_vaddr - image.first_address);
        if (at->p_type == PT_LOAD)
            image.size_bytes = offset + (uint32_t)at->p_memsz;
        if (at->p_type == PT_LOAD && at->p_flags & PF_X)
            image.code_start = MIN(image.code_start, offset);
        if (at->p_type == PT_GNU_EH_FRAME)
            image.unwind_index = offset;
    }
    return image;
}

static void print_bytes(const char *key, const uint8_t *bytes, size_t count)
{
    printf("\"%s\": \"", key);
    for (size_t i = 0; i < count; i++)
        putchar("0123456789abcdef"[bytes[i] >> 4]), putchar("0123456789abcdef"[bytes[i] & 15]);
    fputs("\", ", stdout);
}

static void print_text(const char *key, const char *text)
{
    print_bytes(key, (const uint8_t *)text, text ? strlen(text) : 0);
}

static void print_point(const struct plan_point *point)
{
    printf(
        "{\"offset\": %u, \"site\": %u, \"room\": %u, \"hook_at\": %u, \"copied\": %u, \"is_tail_call\": %u, "
        "\"pushed\": %u, ",
        point->offset, point->site, point->room_bytes, point->exit_hook_at, point->copied_bytes,
        point->is_tail_call, point->pushed_words);
    printf("\"is_call\": %u, \"ending\": %u, ", point->is_call, point->ending);
    print_bytes("code", point->code, point->code_bytes);
    print_bytes("original", point->original, MAX(point->copied_bytes, PLAN_JUMP_BYTES));
    fputs("\"links\": [", stdout);
    for (const struct plan_link *link = point->links; link < point->links + PLAN_LINKS && link->end; link++)
        printf("%s[%u, %u, %u]", link > point->links ? ", " : "", link->at, link->end, link->target);
    fputs("]}", stdout);
}

static void print_function(const struct planned_function *function)
{
    const struct plan *plan = function->plan;
    putchar('{');
    print_text("name", function->name);
    printf("\"offset\": %u, \"refusal\": %u, \"queries\": %lu, \"points\": [", plan->function, plan->refusal,
           function->queries);
    for (size_t i = 0; i < plan->point_count; i++) {
        fputs(i ? ", " : "", stdout);
        print_point(&plan_points(plan)[i]);
    }
    fputs("], \"pads\": [", stdout);
    for (size_t i = 0; i < plan->pad_count; i++)
        printf("%s%u", i ? ", " : "", plan_pads(plan)[i].offset);
    fputs("], \"parts\": [", stdout);
    for (size_t i = 0; i < PLAN_MOST_PARTS && plan->parts[i]; i++)
        printf("%s%u", i ? ", " : "", plan->parts[i]);
    puts("]}");
}

static void add_queries(struct planner_request *request, char **patterns, uint32_t count)
{
    struct planner_query *queries = (struct planner_query *)(request + 1);
    char *end = (char *)(queries + count);
    request->query_count = count;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t offset = (uint32_t)atol(patterns[i]), text = offset ? 0 : (uint32_t)(end - (char *)request);
        queries[i] = (struct planner_query){.number = i, .offset = offset, .written = text, .pattern = text};
        end = stpcpy(end, patterns[i]) + 1;
    }
}

int main(int argc, char **argv)
{
    static _Alignas(struct planner_request) char memory[MIB];
    struct planner_request *request = (struct planner_request *)memory;
    const struct planner *planner = dlsym(dlopen(argv[1], RTLD_NOW), PLANNER_SYMBOL);
    struct elf_source files[PLANNER_FILES];
    for (size_t i = 0; i < PLANNER_FILES; i++)
        files[i] = (struct elf_source){.file = i == PLANNER_FILE ? open(argv[2], O_RDONLY) : -1};
    bool is_thorough = strcmp(argv[3], "--thorough") == 0;
    *request = (struct planner_request){read_image(files->file), 0, is_thorough, "app"};
    add_queries(request, argv + 3 + is_thorough, (uint32_t)(argc - 3 - is_thorough));

    struct planner_bytes reply;
    struct plans plans = {.failure = "no memory"};
    if (planner->answer(files, request, &reply))
        plan_check_reply(reply, &request->image, request->query_count, &plans);
    for (size_t i = 0; i < plans.function_count; i++)
        print_function(&plans.functions[i]);
    for (size_t i = 0; i < plans.note_count; i++) {
        putchar('{');
        print_text("text", plans.notes[i].text);
        printf("\"query\": %u, \"kind\": %u}\n", plans.notes[i].query, plans.notes[i].kind);
    }
    int status = plans.failure ? fputs(plans.failure, stderr), EXIT_FAILURE : EXIT_SUCCESS;
    free(plans.memory);
    return status;
}
