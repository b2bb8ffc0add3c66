#include "heap/mappings.h"

#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "heap/live.h"
#include "record/roster.h"

enum {
    MAX_PIECES = 1 << 16, /* as many as the kernel allows by default */
    /* The live table knows a sampled mapping by its number, which is below the address of any block. */
    MAX_SAMPLED = 1 << 15,
};

struct piece {
    struct range range;
    uint64_t stamp;
    uint32_t sample; /* the number of the sampled mapping that it is part of, or 0 */
    enum heap_mapping kind;
};

struct tables {
    /* Apart, and highest first: the kernel hands addresses out downwards, so most changes are at the end. */
    struct piece pieces[MAX_PIECES];
    _Atomic uint64_t left_bytes[MAX_SAMPLED];
    uint16_t spare_samples[MAX_SAMPLED];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct tables *tables;
static size_t piece_count, spare_count;
static uint32_t last_sample;
static _Atomic uint64_t last_stamp;
static uint64_t fork_stamp; /* Samples in pieces up to this one are the parent's. */

bool mappings_init(void)
{
    void *memory = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    tables = memory == MAP_FAILED ? NULL : memory;
    return tables;
}

/* The index of the first piece that starts below an address. */
static size_t first_below(uintptr_t address)
{
    size_t low = 0;
    for (size_t high = piece_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (tables->pieces[middle].range.start < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static void release(const struct piece *piece, uint64_t bytes)
{
    if (!piece->sample || piece->stamp <= fork_stamp ||
        atomic_fetch_sub(&tables->left_bytes[piece->sample], bytes) != bytes)
        return;
    live_remove(piece->sample);
    tables->spare_samples[spare_count++] = (uint16_t)piece->sample;
}

static void insert(size_t at, struct piece piece)
{
    if (piece_count == MAX_PIECES) {
        release(&piece, piece.range.end - piece.range.start);
        atomic_fetch_add(&roster.lost_values, 1);
        return;
    }
    memmove(&tables->pieces[at + 1], &tables->pieces[at], (piece_count++ - at) * sizeof piece);
    tables->pieces[at] = piece;
}

static void cut_out(struct range range, uint64_t stamp)
{
    for (size_t at = first_below(range.end); at < piece_count;) {
        struct piece *piece = &tables->pieces[at], below = *piece;
        if (piece->range.end <= range.start)
            return;
        if (piece->stamp > stamp) {
            at++;
            continue;
        }
        release(piece, MIN(piece->range.end, range.end) - MAX(piece->range.start, range.start));
        if (piece->range.end > range.end)
            tables->pieces[at++].range.start = range.end;
        else
            memmove(piece, piece + 1, (--piece_count - at) * sizeof *piece);
        below.range.end = range.start;
        if (below.range.start < below.range.end)
            insert(at, below);
    }
}

/* The kernel joins neighbours too, so a program may have any number of them. */
static bool join(size_t at, const struct piece *piece)
{
    struct piece *other = at < piece_count ? &tables->pieces[at] : NULL;
    if (!other || other->sample || other->kind != piece->kind ||
        (other->range.start != piece->range.end && other->range.end != piece->range.start))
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
    piece->sample = sample;
    atomic_store(&tables->left_bytes[sample], piece->range.end - piece->range.start);
    return live_add(sample);
}

uint64_t mappings_add(struct range range, enum heap_mapping kind, bool is_sampled)
{
    pthread_mutex_lock(&lock);
    cut_out(range, UINT64_MAX);
    struct piece piece = {range, atomic_fetch_add(&last_stamp, 1) + 1, .kind = kind};
    uint64_t ticket = is_sampled ? start_sample(&piece) : 0;
    size_t at = first_below(range.end);
    if (kind != MAPPING_OTHER && (piece.sample || !(join(at - 1, &piece) || join(at, &piece))))
        insert(at, piece);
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
    for (const struct piece *piece = &tables->pieces[first_below(range.end)];
         !found.end && piece < &tables->pieces[piece_count] && piece->range.end > range.start; piece++)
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
        piece_count = 0;
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    fork_stamp = atomic_load(&last_stamp);
    spare_count = last_sample = 0;
}
