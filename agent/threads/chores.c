#include "threads/chores.h"

#include "threads/registry.h"
#include "threads/shared_threads.h"

#define RENEW_ABOVE_BYTES (64 * KIB)

bool (*chores_patch)(void);
void (*chores_check_patches)(void);

static atomic_bool has_seen_refusal; /* of memory, since renewals were last asked for */

void chores_note_refusal(void)
{
    STORE_RELAXED(has_seen_refusal, true);
}

static void reclaim(void)
{
    registry_forget_gone();
    if (shared_threads_reclaim())
        chores_note_refusal();
    REGISTRY_EACH (thread) {
        if (!thread->recorder || !LOAD_ACQUIRE(thread->shared->retired_is_read))
            continue;
        trie_destroy(atomic_exchange(&thread->shared->retired, NULL));
        STORE_RELEASE(thread->shared->retired_is_read, false);
    }
}

static void request_renewals(void)
{
    bool is_short = READ_AND_ZERO(has_seen_refusal);
    REGISTRY_EACH (thread)
        is_short |= thread->recorder && arena_take_refusal(thread->recorder->trie->arena);
    REGISTRY_EACH (thread) {
        struct trie *trie = is_short && thread->recorder ? thread->recorder->trie : NULL;
        /* A long-running call that began under [truncated] needs a renewal to get out. */
        if (trie && (arena_bytes(trie->arena) > RENEW_ABOVE_BYTES || LOAD_RELAXED(trie->has_truncated)))
            recorder_request(thread->recorder, REQUEST_RENEW);
    }
}

static void adopt(struct shared *shared)
{
    for (size_t i = 0; i < ARRAY_LEN(shared->wanted_tids); i++) {
        pid_t tid = READ_AND_ZERO(shared->wanted_tids[i]);
        if (tid)
            registry_adopt(tid);
    }
}

static bool may_be_unloaded(uint32_t number)
{
    const struct image *image = image_get(number);
    return image && !image_is_permanent(number) && LOAD_RELAXED(image->has_nodes);
}

static void forget_unloaded(void)
{
    for (uint32_t number = 1; number < images_end(); number++) {
        if (!may_be_unloaded(number) || image_is_loaded(number))
            continue;
        STORE_RELAXED(image_get(number)->has_nodes, false);
        REGISTRY_EACH (thread)
            if (thread->recorder)
                trie_mark_unloaded(thread->recorder->trie, number);
    }
}

void chores_forget_unloaded(void)
{
    if (!shared_now() || !LOAD_RELAXED(shared_now()->has_counts))
        return;
    REGISTRY_LOCKED(section);
    forget_unloaded();
}

static void do_locked(struct shared *shared, unsigned mask)
{
    unsigned chores = atomic_fetch_and(&shared->chores, ~mask) & mask;
    if (chores & CHORE_RECLAIM)
        reclaim();
    if (chores & CHORE_RENEW)
        request_renewals();
    if (chores & CHORE_ADOPT)
        adopt(shared);
    if (chores & CHORE_UNLOADED)
        forget_unloaded();
    if (chores & CHORE_SLEDS && chores_check_patches)
        chores_check_patches();
    if (chores & CHORE_PATCHES && chores_patch && !chores_patch())
        atomic_fetch_or(&shared->chores, CHORE_PATCHES);
}

void chores_try(unsigned mask)
{
    struct shared *shared = shared_now();
    if (!shared || !(LOAD_RELAXED(shared->chores) & mask) || !lock_try(&registry.lock))
        return;
    do_locked(shared, mask);
    lock_release(&registry.lock);
}

void chores_do(void)
{
    REGISTRY_LOCKED(section);
    do_locked(shared_now(), ~0U);
}
