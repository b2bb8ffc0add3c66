#include "outside/symbol_reader.h"

#include <stdlib.h>
#include <string.h>

#include "outside/parser.h"

static struct parser child = {.name = SYMBOL_CHILD_NAME, .patience.full_ns = 5 * SECOND_NS};

void symbol_reader_start(void)
{
    parser_start(&child);
}

void symbol_reader_stop(void)
{
    parser_stop(&child);
}

static bool send_request(int file, const struct image *image, const struct symtab_query *queries,
                         size_t count)
{
    struct symbol_request request = {.count = count};
    if (image)
        request.image = *image;
    uint64_t *addresses = calloc(count, sizeof *addresses);
    for (size_t i = 0; addresses && i < count; i++)
        addresses[i] = queries[i].address;
    bool is_sent = addresses && parser_begin(&child, &request, sizeof request, &file, 1) &&
                   parser_send(&child, addresses, count * sizeof *addresses);
    free(addresses);
    return is_sent;
}

/* Returns the size of the answer, or 0. */
static size_t decode_answer(const char *bytes, size_t left_bytes, struct symtab_query *query,
                            const struct symtab_query *last)
{
    struct symbol_answer answer;
    if (left_bytes < sizeof answer)
        return 0;
    memcpy(&answer, bytes, sizeof answer);
    if (answer.name_bytes == SYMBOL_AS_BEFORE) {
        query->name = last ? last->name : NULL;
        query->function = last ? last->function : 0;
        return sizeof answer;
    }
    if (answer.name_bytes > MIN(left_bytes - sizeof answer, SYMTAB_MOST_NAME_BYTES) ||
        answer.function > query->address)
        return 0;
    query->name = answer.name_bytes ? strndup(bytes + sizeof answer, answer.name_bytes) : NULL;
    query->function = answer.function;
    return sizeof answer + answer.name_bytes;
}

bool symbol_reader_decode(const char *answers, size_t size_bytes, struct symtab_query *queries, size_t count)
{
    for (size_t i = 0, done = 0, more; i < count; i++, done += more) {
        if (!(more = decode_answer(answers + done, size_bytes - done, &queries[i],
                                   i ? &queries[i - 1] : NULL))) {
            symtab_forget_names(queries, count);
            return false;
        }
    }
    return true;
}

static enum symbol_verdict receive_reply(struct symtab_query *queries, size_t count)
{
    struct symbol_reply reply;
    if (!parser_receive(&child, &reply, sizeof reply) || reply.size_bytes > SYMBOL_MOST_REPLY_BYTES)
        return SYMBOLS_FAILED;
    if (reply.verdict != SYMBOLS_READ)
        return reply.size_bytes ? SYMBOLS_FAILED : MIN(reply.verdict, SYMBOLS_FAILED);
    char *answers = malloc(reply.size_bytes);
    bool is_read = answers && parser_receive(&child, answers, reply.size_bytes) &&
                   symbol_reader_decode(answers, reply.size_bytes, queries, count);
    free(answers);
    return is_read ? SYMBOLS_READ : SYMBOLS_FAILED;
}

enum symbol_verdict symbol_reader_look_up(int file, const struct image *image, struct symtab_query *queries,
                                          size_t count)
{
    qsort(queries, count, sizeof *queries, compare_keys);
    enum symbol_verdict verdict =
        send_request(file, image, queries, count) ? receive_reply(queries, count) : SYMBOLS_FAILED;
    parser_end(&child, verdict == SYMBOLS_FAILED);
    return verdict;
}
