/* Verifies the checksums of the whole file over and over, so that damage is known before a query needs the
 * page. */
#include <unistd.h>

#include "base/limits.h"
#include "store/sqlite/backend.h"
#include "store/sqlite/page.h"

/* Pages a second. The first pass is quick, because a restart forgets the damage that was known. */
#define FIRST_PASS_PAGES (32 * MIB / PAGE_BYTES)
#define LATER_PAGES (MIB / PAGE_BYTES)
/* SQLite keeps its locks there, and never writes it. */
#define LOCK_PAGE (1024 * MIB / PAGE_BYTES + 1)

struct scrubber {
    struct db *db;
    GMutex *db_mutex;
    int fd;
    uint32_t next;
    size_t pages_a_second;
    GAsyncQueue *stop_queue; /* Anything in it ends the thread. */
    GThread *thread;
};

/* False past the end of the file. */
static bool verify(const struct scrubber *scrubber, uint32_t number, enum page_state *state)
{
    struct page page;
    ssize_t size = pread(scrubber->fd, &page, sizeof page, (off_t)(number - 1) * PAGE_BYTES);
    *state = size == 0 || number == LOCK_PAGE ? PAGE_INTACT
             : size == sizeof page            ? page_unseal(&page, number)
                                              : PAGE_LOST;
    return size != 0;
}

/* A page of the file may be half written, or not yet written, while the log has it. So it is damaged only if
 * it looks so with all of the log copied in. If a reader is in the way of that, the next pass will tell. */
static void confirm(const struct scrubber *scrubber, uint32_t number)
{
    enum page_state state = PAGE_INTACT;
    g_mutex_lock(scrubber->db_mutex);
    if (db_empty_log(scrubber->db))
        verify(scrubber, number, &state);
    g_mutex_unlock(scrubber->db_mutex);
    page_report(state, number);
}

static void scrub_some(struct scrubber *scrubber)
{
    for (size_t i = 0; i < scrubber->pages_a_second; i++, scrubber->next++) {
        enum page_state state;
        if (!verify(scrubber, scrubber->next, &state)) {
            scrubber->next = 1;
            scrubber->pages_a_second = LATER_PAGES;
            return;
        }
        if (state != PAGE_INTACT)
            confirm(scrubber, scrubber->next);
    }
}

static void *scrub(void *context)
{
    struct scrubber *scrubber = context;
    while (!g_async_queue_timeout_pop(scrubber->stop_queue, G_TIME_SPAN_SECOND))
        scrub_some(scrubber);
    return NULL;
}

struct scrubber *scrubber_create(struct db *db, GMutex *db_mutex, int fd)
{
    struct scrubber *scrubber = g_new(struct scrubber, 1);
    *scrubber = (struct scrubber){db, db_mutex, fd, 1, FIRST_PASS_PAGES, .stop_queue = g_async_queue_new()};
    scrub_some(scrubber);
    scrubber->thread = g_thread_new("scrubber", scrub, scrubber);
    return scrubber;
}

void scrubber_destroy(struct scrubber *scrubber)
{
    if (!scrubber)
        return;
    g_async_queue_push(scrubber->stop_queue, scrubber);
    g_thread_join(scrubber->thread);
    g_async_queue_unref(scrubber->stop_queue);
    g_free(scrubber);
}
