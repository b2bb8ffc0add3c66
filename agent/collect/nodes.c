#include "collect/nodes.h"

/* Besides its calls, a path has a root, labels and a value. */
#define MOST_ANCESTORS (TRIE_MAX_DEPTH + 3)

static enum site_kind kind_of(const struct node *node)
{
    return *(const volatile uint8_t *)&node->kind;
}

bool nodes_read_site(struct process *process, const struct node *node, struct node_site *site)
{
    if (!node || (site->kind = kind_of(node)) >= SITE_KINDS)
        return false;
    site->module = process_module(process, node->image);
    site->offset = node->offset;
    site->function_offset = site_is_automatic(site->kind) ? node->function_offset : 0;
    site->id = __atomic_load_n(&node->id, __ATOMIC_RELAXED);
    *site->name = '\0';
    if (site_has_name(site->kind))
        view_copy_text(&process->view, node_name(node), site->name, sizeof site->name);
    return true;
}

static NOINLINE uint32_t extend(struct process *process, uint32_t parent, const struct node *node)
{
    struct node_site site;
    return nodes_read_site(process, node, &site) ? batch_counted_path(process->batch, parent, &site)
                                                 : PATH_TRUNCATED;
}

static uint32_t path_of(struct process *process, struct node *node, unsigned ancestors_left)
{
    const struct batch *batch = process->batch;
    enum site_kind kind = node && ancestors_left ? kind_of(node) : SITE_TRUNCATED;
    if (kind == SITE_ANY_CALLER)
        return PATH_ANY_CALLER;
    if (kind < SITE_FUNCTION)
        return kind == SITE_TRUNCATED ? PATH_TRUNCATED : PATH_EMPTY;
    uint32_t path = *(volatile uint32_t *)&node->batch_path;
    if (node->batch_serial == batch->serial && path && path <= batch->paths.count)
        return path;

    path = extend(process, path_of(process, VIEW_OF(&process->view, node->parent), ancestors_left - 1), node);
    node->batch_serial = batch->serial;
    return node->batch_path = path;
}

uint32_t nodes_path(struct process *process, struct node *node)
{
    return path_of(process, node, MOST_ANCESTORS);
}

label_set nodes_labels(struct process *process, const struct node *node)
{
    if (!LOAD_RELAXED(process->view.shared->labels))
        return 0;
    for (unsigned left = MOST_ANCESTORS; node && left && kind_of(node) >= SITE_FUNCTION; left--)
        node = VIEW_OF(&process->view, node->parent);
    return node && kind_of(node) == SITE_LABELS ? node->id : 0;
}

void nodes_each(struct process *process, const struct trie *hosts,
                void (*visit)(void *context, struct node *node), void *context)
{
    struct view *view = &process->view;
    const struct trie *trie = VIEW_OF(view, hosts);
    size_t visits = 0, most = 0;
    for (struct node *node = trie ? VIEW_OF(view, trie->root) : NULL; node;
         node = VIEW_OF(view, LOAD_ACQUIRE(node->next))) {
        if (visits++ == most && visits > (most = view_most_blocks(view)))
            return view_note_trouble(view, VIEW_CORRUPT);
        visit(context, node);
    }
}
