#include "heap/mappings.h"

#include <pthread.h>
#include <sys/mman.h>

#include "heap/live.h"
#include "heap/pieces.h"
#include "record/roster.h"

enum {
    /* The live table knows a sampled mapping by its number, which is below the address of any block. */
    MAX_SAMPLED = 1 << 15,
};

struct tables {
    struct pieces pieces;
    _Atomic uint64_t left_bytes[MAX_SAMPLED];
    uint16_t spare_samples[MAX_SAMPLED];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tables *tables;
static size_t spare_count;
static uint32_t last_sample;
static _Atomic uint64_t last_stamp;
static uint64_t fork_stamp; /* Samples in pieces up to this one are the parent's. */

bool mappings_init(void)
{
    void *memory = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tables = memory == MAP_FAILED ? NULL : memory;
    return tables;
}

/* The highest piece that overlaps a range, or NULL. */
static struct piece *highest_in(struct range range)
{
    struct piece *piece = range.start < range.end ? pieces_below(&tables->pieces, range.end) : NULL;
    return piece && piece->range.end > range.start ? piece : NULL;
}

static void release(const struct piece *piece, uint64_t bytes)
{
    if (!piece->sample || piece->stamp <= fork_stamp ||
        atomic_fetch_sub(&tables->left_bytes[piece->sample], bytes) != bytes)
        return;
    live_remove(piece->sample);
    tables->spare_samples[spare_count++] = piece->sample;
}

static void insert(struct piece piece)
{
    if (pieces_insert(&tables->pieces, piece))
        return;
    release(&piece, piece.range.end - piece.range.start);
    atomic_fetch_add(&roster.lost_values, 1);
}

static void cut_piece(struct piece *piece, struct range range)
{
    struct piece below = *piece;
    release(piece, MIN(piece->range.end, range.end) - MAX(piece->range.start, range.start));
    if (piece->range.end > range.end)
        piece->range.start = range.end;
    else
        pieces_remove(&tables->pieces, piece);
    below.range.end = range.start;
    if (below.range.start < below.range.end)
        insert(below);
}

static void cut_out(struct range range, uint64_t stamp)
{
    for (struct piece *piece; (piece = highest_in(range));) {
        uintptr_t start = piece->range.start;
        if (piece->stamp <= stamp)
            cut_piece(piece, range);
        range.end = start;
    }
}

/* The kernel joins neighbours too, so a program may have any number of them. */
static bool join(const struct piece *piece, uintptr_t neighbour)
{
    struct piece *other = highest_in((struct range){neighbour, neighbour + 1});
    if (!other || other->sample || other->kind != piece->kind)
        return false;
    other->range.start = MIN(other->range.start, piece->range.start);
    other->range.end = MAX(other->range.end, piece->range.end);
    other->stamp = piece->stamp;
    return true;
}

static uint64_t start_sample(struct piece *piece)
{
    uint32_t sample = spare_count ? tables->spare_samples[--spare_count]
                                  : (last_sample < MAX_SAMPLED - 1 ? ++last_sample : 0);
    if (!sample)
        return 0;
    piece->sample = (uint16_t)sample;
    atomic_store(&tables->left_bytes[sample], piece->range.end - piece->range.start);
    return live_add(sample);
}

uint64_t mappings_add(struct range range, enum heap_mapping kind, bool is_sampled)
{
    pthread_mutex_lock(&lock);
    cut_out(range, UINT64_MAX);
    struct piece piece = {range, atomic_fetch_add(&last_stamp, 1) + 1, .kind = (uint8_t)kind};
    uint64_t ticket = is_sampled ? start_sample(&piece) : 0;
    if (kind != MAPPING_OTHER &&
        (piece.sample || !(join(&piece, range.end) || join(&piece, range.start - 1))))
        insert(piece);
    pthread_mutex_unlock(&lock);
    return ticket;
}

uint64_t mappings_stamp(void)
{
    return atomic_load(&last_stamp);
}

void mappings_remove(struct range range, uint64_t stamp)
{
    pthread_mutex_lock(&lock);
    cut_out(range, stamp);
    pthread_mutex_unlock(&lock);
}

struct range mappings_find(struct range range, enum heap_mapping kind)
{
    struct range found = {0};
    pthread_mutex_lock(&lock);
    for (const struct piece *piece; !found.end && (piece = highest_in(range)); range.end = piece->range.start)
        if (piece->kind == kind)
            found = (struct range){MAX(piece->range.start, range.start), MIN(piece->range.end, range.end)};
    pthread_mutex_unlock(&lock);
    return found;
}

uint64_t mappings_left(uint64_t ticket, uint64_t size)
{
    /* Read first: if the ticket then still holds, the number had not passed to another mapping. */
    uintptr_t block = live_block(ticket);
    uint64_t left_bytes = block < MAX_SAMPLED ? atomic_load(&tables->left_bytes[block]) : size;
    return live_holds(ticket) ? MIN(left_bytes, size) : 0;
}

void mappings_after_fork(void)
{
    /* A thread that was in the middle of a change has not come along. */
    if (pthread_mutex_trylock(&lock) != 0)
        pieces_clear(&tables->pieces);
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    fork_stamp = atomic_load(&last_stamp);
    spare_count = last_sample = 0;
}
