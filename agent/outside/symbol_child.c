#include "outside/symbol_child.h"

#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/passed_files.h"
#include "outside/lockdown.h"
#include "outside/module_search.h"

/* The collector starts another child when it needs one. */
static void require(bool holds)
{
    if (!holds)
        _exit(EXIT_FAILURE);
}

/* Returns the file, or -1 once the collector has no more to ask. */
static int receive_request(struct symbol_request *request)
{
    struct {
        struct files_header header;
        int file;
    } control = {.file = -1};
    struct msghdr message = {.msg_iov = &(struct iovec){request, sizeof *request},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof control};
    return recvmsg(STDIN_FILENO, &message, MSG_WAITALL) == sizeof *request ? control.file : -1;
}

static struct symtab_query *receive_queries(size_t count)
{
    uint64_t *addresses = calloc(count, sizeof *addresses);
    struct symtab_query *queries = calloc(count, sizeof *queries);
    size_t bytes = count * sizeof *addresses;
    require(addresses && queries);
    for (ssize_t done = 0, more; (size_t)done < bytes; done += more)
        require((more = recv(STDIN_FILENO, (char *)addresses + done, bytes - (size_t)done, 0)) > 0);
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
    require(message);
    char *end = mempcpy(message, &reply, sizeof reply);
    for (size_t i = 0; i < count; i++) {
        struct symbol_answer answer = answer_for(queries, i);
        end = mempcpy(end, &answer, sizeof answer);
        if (own_name_bytes(answer))
            end = mempcpy(end, queries[i].name, answer.name_bytes);
    }
    for (ssize_t done = 0, more; message + done < end; done += more)
        require((more = send(STDIN_FILENO, message + done, (size_t)(end - message - done), 0)) > 0);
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
    if (strcmp(program_invocation_name, SYMBOL_CHILD_NAME) != 0)
        return;
    prctl(PR_SET_NAME, SYMBOL_CHILD_NAME);
    closefrom(STDIN_FILENO + 1);
    require(lockdown_enter());
    struct symbol_request request;
    for (int file; (file = receive_request(&request)) >= 0;)
        serve(&request, file);
    _exit(EXIT_SUCCESS);
}
