#include "outside/symbol_child.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "outside/module_search.h"
#include "outside/parser_child.h"

static struct symtab_query *receive_queries(size_t count)
{
    uint64_t *addresses = parser_child_receive(count * sizeof *addresses);
    struct symtab_query *queries = calloc(count, sizeof *queries);
    parser_child_require(queries);
    for (size_t i = 0; i < count; i++)
        queries[i].address = addresses[i];
    free(addresses);
    return queries;
}

static struct symbol_answer answer_for(const struct symtab_query *queries, size_t i)
{
    const char *name = queries[i].name;
    return (struct symbol_answer){queries[i].function, !name                              ? 0
                                                       : i && name == queries[i - 1].name ? SYMBOL_AS_BEFORE
                                                                                          : strlen(name)};
}

static size_t own_name_bytes(struct symbol_answer answer)
{
    return answer.name_bytes == SYMBOL_AS_BEFORE ? 0 : answer.name_bytes;
}

static void send_reply(enum symbol_verdict verdict, const struct symtab_query *queries, size_t count)
{
    struct symbol_reply reply = {verdict, count * sizeof(struct symbol_answer)};
    for (size_t i = 0; i < count; i++)
        reply.size_bytes += own_name_bytes(answer_for(queries, i));
    char *message = malloc(sizeof reply + reply.size_bytes);
    parser_child_require(message);
    char *end = mempcpy(message, &reply, sizeof reply);
    for (size_t i = 0; i < count; i++) {
        struct symbol_answer answer = answer_for(queries, i);
        end = mempcpy(end, &answer, sizeof answer);
        if (own_name_bytes(answer))
            end = mempcpy(end, queries[i].name, answer.name_bytes);
    }
    parser_child_send(message, (size_t)(end - message));
    free(message);
}

/* The file may be overwritten while it is read. */
static enum symbol_verdict look_up(const struct image *image, int file, struct symtab_query *queries,
                                   size_t count)
{
    if (!module_is_in_file(image, file))
        return SYMBOLS_CHANGED;
    if (!symtab_lookup((struct elf_source){.file = file}, queries, count))
        return SYMBOLS_ABSENT;
    return module_is_in_file(image, file) ? SYMBOLS_READ : SYMBOLS_CHANGED;
}

static void serve(const struct symbol_request *request, int file)
{
    struct symtab_query *queries = receive_queries(request->count);
    enum symbol_verdict verdict = look_up(&request->image, file, queries, request->count);
    send_reply(verdict, queries, verdict == SYMBOLS_READ ? request->count : 0);
    symtab_forget_names(queries, request->count);
    free(queries);
    close(file);
}

void symbol_child_run_if_meant(void)
{
    if (!parser_child_is_called(SYMBOL_CHILD_NAME))
        return;
    parser_child_confine();
    for (;;) {
        struct symbol_request request;
        int files[PARSER_MOST_FILES];
        parser_child_await(&request, sizeof request, files);
        serve(&request, *files);
    }
}
