#include "plan/part.h"

#define LARGEST_PART_BYTES (4 * MIB)

static bool decode_all(struct part *part, const struct object *object)
{
    for (uint32_t at = part->extent.start; at < part->extent.end; at = step_end(part_last(part))) {
        struct step *step = ARRAY_ADD(part->steps);
        if (!machine_decode(object, part->bytes + (at - part->extent.start), part->extent.end - at, at, step))
            return false;
    }
    return true;
}

bool part_init(struct part *part, struct object *object, struct extent extent)
{
    size_t size_bytes = extent.end - extent.start;
    if (extent.end <= extent.start || size_bytes > LARGEST_PART_BYTES ||
        !object_is_code(object, extent.start))
        return false;
    *part = (struct part){.extent = extent, .bytes = scratch_resize(NULL, size_bytes)};
    if (object_read(object, extent.start, part->bytes, size_bytes) && decode_all(part, object))
        return true;
    part_deinit(part);
    return false;
}

void part_deinit(struct part *part)
{
    scratch_free(part->bytes);
    scratch_free(part->steps.items);
}

struct step *part_step_over(const struct part *part, uint32_t offset)
{
    size_t low = 0;
    for (size_t high = part->steps.count - 1; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (step_end(&part->steps.items[middle]) <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return &part->steps.items[low];
}

bool part_jumps_to(const struct part *part, uint32_t start, uint32_t end)
{
    ARRAY_EACH (const struct step, step, part->steps)
        if (step_is_direct_jump(step) && step->target >= start && step->target < end)
            return true;
    return false;
}

bool part_has_exit(const struct part *part)
{
    ARRAY_EACH (const struct step, step, part->steps)
        if (step_is_direct_jump(step) ? !part_holds(part, step->target)
                                      : !step_goes_on(step) && step->flow != FLOW_TRAP)
            return true;
    return false;
}
