#include "rollup/naming.h"

#include "base/text.h"

/* A function has a frame for each way in which a merge can meet it. */
struct variants {
    uint32_t frame[2][2]; /* By whether it is counted, and inlined: 1 + a frame, or 0. */
};

struct naming {
    struct arena *arena;
    struct frames *steps;
    struct intern_table *module_names, *builds, *locations;
    GArray *modules, *frames, *variants;
    GArray *site_frames; /* By location. */
    struct path_table *paths;
    size_t paths_added;    /* With repeats. */
    GHashTable *renamings; /* By the id of their stacks. */
};

struct naming *naming_create(struct arena *arena, struct resolver *resolver)
{
    struct naming *naming = ARENA_NEW(arena, struct naming, 1);
    *naming = (struct naming){.arena = arena,
                              .steps = frames_create(arena, resolver),
                              .module_names = intern_table_create(arena),
                              .builds = intern_table_create(arena),
                              .locations = intern_table_create(arena),
                              .site_frames = arena_array(arena, sizeof(uint32_t)),
                              .modules = arena_array(arena, sizeof(struct module)),
                              .frames = arena_array(arena, sizeof(struct frame)),
                              .variants = arena_array(arena, sizeof(struct variants)),
                              .paths = path_table_create(arena),
                              .renamings = arena_own(arena, g_hash_table_new(g_int64_hash, g_int64_equal),
                                                     (GDestroyNotify)g_hash_table_unref)};
    return naming;
}

static uint32_t add_module(struct naming *naming, const char *name)
{
    if (!*name)
        return 0;
    uint32_t number = intern_text(naming->module_names, name);
    if (number == naming->modules->len)
        g_array_append_vals(naming->modules, &(struct module){.path = name}, 1);
    return number + 1;
}

/* A symbol is kept raw, so that later versions may demangle it better. Any other name stands as it is. */
static struct frame frame_of(struct naming *naming, uint32_t function, bool is_counted, bool inlined)
{
    const struct functions *functions = naming->steps->functions;
    const char *symbol = function_symbol(functions, function);
    return (struct frame){.kind = symbol ? (is_counted ? FRAME_COUNTED : FRAME_CODE)
                                         : (is_counted ? FRAME_SCOPE : FRAME_MARKER),
                          .module = add_module(naming, function_module(functions, function)),
                          .symbol = symbol ? symbol : function_name(functions, function),
                          .inlined = inlined};
}

static uint32_t add_frame(struct naming *naming, uint32_t function, bool is_counted, bool inlined)
{
    if (function >= naming->variants->len)
        g_array_set_size(naming->variants, function + 1);
    uint32_t *number = &g_array_index(naming->variants, struct variants, function).frame[is_counted][inlined];
    if (*number == 0) {
        struct frame frame = frame_of(naming, function, is_counted, inlined);
        *number = g_array_append_val(naming->frames, frame)->len;
    }
    return *number - 1;
}

/* Alone among frames, a site keeps its line or, failing that, its distance from its function's start. */
static struct frame site_frame_of(struct naming *naming, const struct frame *site, struct location location)
{
    struct frame frame = frame_of(naming, location.function, false, false);
    frame.kind = FRAME_SITE;
    if (!*site->symbol && !function_symbol(naming->steps->functions, location.function)) {
        frame.symbol = "";
        frame.offset = site->offset;
    }
    struct source_line at =
        location.line ? frames_line(naming->steps, location.line) : (struct source_line){0};
    frame.file = at.file;
    frame.line = at.line;
    frame.pc_offset = location.offset ? frame.offset + location.offset : 0;
    return frame;
}

static uint32_t add_site(struct naming *naming, const struct stacks *stacks, uint32_t number)
{
    struct location location = frames_locate(naming->steps, stacks, number);
    uint32_t known = intern(naming->locations, &location, sizeof location);
    if (known == naming->site_frames->len) {
        struct frame frame = site_frame_of(naming, &stacks->frames[number], location);
        g_array_append_val(naming->site_frames, naming->frames->len);
        g_array_append_val(naming->frames, frame);
    }
    return g_array_index(naming->site_frames, uint32_t, known);
}

static uint32_t extend(struct naming *naming, uint32_t path, const struct frame *frame, uint32_t first_step)
{
    for (uint32_t number = first_step;; number++) {
        struct step step = frames_step(naming->steps, number);
        naming->paths_added++;
        bool inlined = frame->inlined || number != first_step;
        path = path_table_intern(naming->paths, path,
                                 add_frame(naming, step.function, frame_is_counted(frame), inlined));
        if (step.is_last)
            return path;
    }
}

void naming_add_stacks(void *context, const struct stacks *stacks)
{
    struct naming *naming = context;
    if (naming_find(naming, stacks->id))
        return;
    SCOPED_ARENA(scratch);
    for (const struct module *module = stacks->modules; module < stacks->modules + stacks->module_count;
         module++)
        if (module->build_id_size > 0)
            intern_text(naming->builds, text_hex(&scratch, module->build_id, module->build_id_size));

    uint32_t *first_steps = ARENA_NEW(&scratch, uint32_t, stacks->frame_count);
    uint32_t *frames = ARENA_NEW(naming->arena, uint32_t, stacks->frame_count);
    for (uint32_t i = 0; i < stacks->frame_count; i++) {
        first_steps[i] = frames_expand(naming->steps, stacks, i);
        frames[i] =
            stacks->frames[i].kind == FRAME_SITE
                ? add_site(naming, stacks, i)
                : add_frame(naming, frames_step(naming->steps, first_steps[i]).function, false, false);
    }
    uint32_t *paths = ARENA_NEW(naming->arena, uint32_t, stacks->path_count);
    for (size_t i = 1; i < stacks->path_count; i++) {
        struct path path = stacks->paths[i];
        paths[i] = extend(naming, paths[path.parent], &stacks->frames[path.frame], first_steps[path.frame]);
    }
    struct renaming *renaming = ARENA_NEW(naming->arena, struct renaming, 1);
    *renaming = (struct renaming){
        {stacks->id, .frame_count = stacks->frame_count, .path_count = stacks->path_count}, {frames, paths}};
    g_hash_table_insert(naming->renamings, &renaming->bounds.id, renaming);
}

const struct renaming *naming_find(const struct naming *naming, int64_t stacks_id)
{
    return g_hash_table_lookup(naming->renamings, &stacks_id);
}

struct stacks naming_stacks(const struct naming *naming)
{
    return (struct stacks){.module_count = naming->modules->len,
                           .frame_count = naming->frames->len,
                           .path_count = naming->paths->count,
                           .modules = (const struct module *)naming->modules->data,
                           .frames = (const struct frame *)naming->frames->data,
                           .paths = naming->paths->paths};
}

size_t naming_paths_added(const struct naming *naming)
{
    return naming->paths_added;
}

const struct intern_table *naming_builds(const struct naming *naming)
{
    return naming->builds;
}

size_t naming_size_bytes(const struct naming *naming)
{
    return path_table_size_bytes(naming->paths) + naming->frames->len * sizeof(struct frame);
}
