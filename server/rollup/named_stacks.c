#include "rollup/named_stacks.h"

#include "base/text.h"

/* A function has a frame for each module that it is in, and for being counted, watched or inlined. If modules
 * were not kept apart, a query could show one that only series outside its selection have. */
struct variant {
    uint32_t function, module;
    uint8_t is_counted, is_watched;
    uint16_t inlined; /* Not a bool, since padding would spoil it as a key. */
};

struct named_stacks {
    struct arena *arena;
    struct frames *steps;
    struct intern_table *module_names, *builds, *variants, *locations;
    GArray *modules, *frames;
    GArray *variant_frames, *site_frames; /* By variant, and by location. */
    struct path_table *paths;
    size_t paths_added;   /* With repeats. */
    GHashTable *mappings; /* By the id of their stacks. */
};

struct named_stacks *named_stacks_create(struct arena *arena, struct resolver *resolver)
{
    struct named_stacks *named = ARENA_NEW(arena, struct named_stacks, 1);
    *named = (struct named_stacks){.arena = arena,
                                   .steps = frames_create(arena, resolver),
                                   .module_names = intern_table_create(arena),
                                   .builds = intern_table_create(arena),
                                   .locations = intern_table_create(arena),
                                   .site_frames = arena_array(arena, sizeof(uint32_t)),
                                   .modules = arena_array(arena, sizeof(struct module)),
                                   .frames = arena_array(arena, sizeof(struct frame)),
                                   .variants = intern_table_create(arena),
                                   .variant_frames = arena_array(arena, sizeof(uint32_t)),
                                   .paths = path_table_create(arena),
                                   .mappings = arena_hash_table(arena, g_int64_hash, g_int64_equal)};
    return named;
}

static uint32_t add_module(struct named_stacks *named, const char *name)
{
    if (!*name)
        return 0;
    uint32_t number = intern_text(named->module_names, name);
    if (number == named->modules->len)
        g_array_append_vals(named->modules,
                            &(struct module){.path = intern_get(named->module_names, number).bytes}, 1);
    return number + 1;
}

/* A symbol is kept raw, so that later versions may demangle it better. Any other name stands as it is. */
static struct frame frame_of(const struct named_stacks *named, struct variant variant)
{
    const struct functions *functions = named->steps->functions;
    const char *symbol = function_symbol(functions, variant.function);
    return (struct frame){.kind = symbol ? (variant.is_counted ? FRAME_COUNTED : FRAME_CODE)
                                         : (variant.is_counted ? FRAME_SCOPE : FRAME_MARKER),
                          .module = variant.module,
                          .symbol = symbol ? symbol : function_name(functions, variant.function),
                          .inlined = variant.inlined};
}

/* For a kind that says nothing of where its name is from: code with no symbol keeps its offset instead. */
static void keep_kind(const struct named_stacks *named, const struct frame *from, uint32_t function,
                      struct frame *frame)
{
    frame->kind = from->kind;
    if (!*from->symbol && !function_symbol(named->steps->functions, function)) {
        frame->symbol = "";
        frame->offset = from->offset;
    }
}

static uint32_t add_frame(struct named_stacks *named, const struct frame *from, struct variant variant)
{
    uint32_t known = intern(named->variants, &variant, sizeof variant);
    if (known == named->variant_frames->len) {
        struct frame frame = frame_of(named, variant);
        if (variant.is_watched)
            keep_kind(named, from, variant.function, &frame);
        g_array_append_val(named->variant_frames, named->frames->len);
        g_array_append_val(named->frames, frame);
    }
    return g_array_index(named->variant_frames, uint32_t, known);
}

/* Only a value site keeps its line or, if it has none, its offset from the start of its function. */
static struct frame site_frame_of(struct named_stacks *named, const struct frame *site, uint32_t module,
                                  struct location location)
{
    struct frame frame = frame_of(named, (struct variant){.function = location.function, .module = module});
    keep_kind(named, site, location.function, &frame);
    struct source_line at =
        location.line ? frames_line(named->steps, location.line) : (struct source_line){0};
    frame.file = at.file;
    frame.line = at.line;
    frame.pc_offset = location.offset ? frame.offset + location.offset : 0;
    return frame;
}

static uint32_t add_site(struct named_stacks *named, const struct stacks *stacks, uint32_t number,
                         uint32_t module)
{
    struct location location = frames_locate(named->steps, stacks, number);
    uint32_t known = intern(named->locations, &location, sizeof location);
    if (known == named->site_frames->len) {
        struct frame frame = site_frame_of(named, &stacks->frames[number], module, location);
        g_array_append_val(named->site_frames, named->frames->len);
        g_array_append_val(named->frames, frame);
    }
    return g_array_index(named->site_frames, uint32_t, known);
}

/* Appends to `chain` the frames that stand for this one on a path. Returns the one that stands for it as a
 * target or a site. */
static uint32_t rename_frame(struct named_stacks *named, const struct stacks *stacks, uint32_t number,
                             GArray *chain)
{
    const struct frame *frame = &stacks->frames[number];
    uint32_t module = add_module(named, frame_module_name(stacks, frame));
    uint32_t first = frames_expand(named->steps, stacks, number);
    struct step step = {0};
    for (uint32_t next = first; !step.is_last; next++) {
        step = frames_step(named->steps, next);
        struct variant variant = {step.function, module, frame_is_counted(frame),
                                  frame->kind == FRAME_WATCHED && next == first,
                                  frame->inlined || next != first};
        g_array_append_vals(chain, &(uint32_t){add_frame(named, frame, variant)}, 1);
    }
    if (frame->kind == FRAME_SITE)
        return add_site(named, stacks, number, module);
    return add_frame(
        named, frame,
        (struct variant){.function = frames_step(named->steps, first).function, .module = module});
}

void named_stacks_add(void *context, const struct stacks *stacks)
{
    struct named_stacks *named = context;
    if (named_stacks_find(named, stacks->id))
        return;
    SCOPED_ARENA(scratch);
    for (const struct module *module = stacks->modules; module < stacks->modules + stacks->module_count;
         module++)
        if (module->build_id_size > 0)
            intern_text(named->builds, text_hex(&scratch, module->build_id, module->build_id_size));

    GArray *chains = arena_array(&scratch, sizeof(uint32_t));
    uint32_t *starts = ARENA_NEW(&scratch, uint32_t, stacks->frame_count + 1); /* Of each frame's chain. */
    uint32_t *frames = ARENA_NEW(named->arena, uint32_t, stacks->frame_count);
    for (uint32_t i = 0; i < stacks->frame_count; i++) {
        frames[i] = rename_frame(named, stacks, i, chains);
        starts[i + 1] = chains->len;
    }
    uint32_t *paths = ARENA_NEW(named->arena, uint32_t, stacks->path_count);
    for (size_t i = 1; i < stacks->path_count; i++) {
        struct path path = stacks->paths[i];
        paths[i] = paths[path.parent];
        for (uint32_t k = starts[path.frame]; k < starts[path.frame + 1]; k++, named->paths_added++)
            paths[i] = path_table_intern(named->paths, paths[i], g_array_index(chains, uint32_t, k));
    }
    struct stacks_mapping *mapping = ARENA_NEW(named->arena, struct stacks_mapping, 1);
    *mapping = (struct stacks_mapping){
        {stacks->id, .frame_count = stacks->frame_count, .path_count = stacks->path_count}, {frames, paths}};
    g_hash_table_insert(named->mappings, &mapping->bounds.id, mapping);
}

const struct stacks_mapping *named_stacks_find(const struct named_stacks *named, int64_t stacks_id)
{
    return g_hash_table_lookup(named->mappings, &stacks_id);
}

struct stacks named_stacks_get(const struct named_stacks *named)
{
    return (struct stacks){.module_count = named->modules->len,
                           .frame_count = named->frames->len,
                           .path_count = named->paths->count,
                           .modules = (const struct module *)named->modules->data,
                           .frames = (const struct frame *)named->frames->data,
                           .paths = named->paths->paths};
}

size_t named_stacks_paths_added(const struct named_stacks *named)
{
    return named->paths_added;
}

const struct intern_table *named_stacks_builds(const struct named_stacks *named)
{
    return named->builds;
}
