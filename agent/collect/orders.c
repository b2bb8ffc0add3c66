#include "collect/orders.h"

#include <stdlib.h>
#include <string.h>

#include "base/sanitizer.h"

void orders_deinit(struct orders *orders)
{
    free(orders->waiting);
    *orders = (struct orders){0};
}

bool orders_add(struct orders *orders, struct order order, const struct plan *plan)
{
    size_t bytes = sizeof order + (plan ? plan->size_bytes : 0);
    if (bytes > ORDERS_BYTES)
        return false;
    if (orders->end + bytes > orders->capacity) {
        size_t capacity = 2 * (orders->end + bytes);
        uint8_t *grown = realloc(orders->waiting, capacity);
        if (!grown)
            return false;
        orders->waiting = grown;
        orders->capacity = capacity;
    }
    order.size_bytes = (uint32_t)bytes;
    memcpy(orders->waiting + orders->end, &order, sizeof order);
    if (plan)
        memcpy(orders->waiting + orders->end + sizeof order, plan, plan->size_bytes);
    orders->end += bytes;
    return true;
}

void orders_end_turn(struct orders *orders)
{
    orders_add(orders, (struct order){.number = UINT32_MAX, .ends_turn = true}, NULL);
}

static size_t bytes_that_fit(const struct orders *orders)
{
    size_t bytes = 0;
    for (size_t more; orders->start + bytes < orders->end; bytes += more)
        if (bytes + (more = ((const struct order *)(orders->waiting + orders->start + bytes))->size_bytes) >
            ORDERS_BYTES)
            break;
    return bytes;
}

bool orders_send(struct orders *orders, struct process *process, struct shared_patches *patches)
{
    /* Inside the host, each lot is carried out at once. */
    for (uint8_t *room; orders->end && !LOAD_ACQUIRE(patches->order_bytes) &&
                        (room = view_at(&process->view, patches->orders, ORDERS_BYTES));) {
        size_t bytes = bytes_that_fit(orders);
        copy_unseen(room, orders->waiting + orders->start, bytes);
        if ((orders->start += bytes) == orders->end)
            orders_deinit(orders);
        STORE_RELAXED(patches->has_more_orders, orders->end != 0);
        STORE_RELAXED(patches->is_hurried, false);
        STORE_RELEASE(patches->order_bytes, (uint32_t)bytes);
        process_ask(process, CHORE_PATCHES);
    }
    STORE_RELEASE(patches->has_more_orders, orders->end != 0);
    return !orders->end && !LOAD_ACQUIRE(patches->order_bytes);
}
