#include "send/transport.h"

#include <sys/mman.h>
#include <unistd.h>

#include "elf/files.h"

static bool is_offered[IMAGES_MAX];

/* Without privileges, there is no way from a mapping back to a descriptor. Returns -1 on failure. */
static int copy_of(struct elf_source source)
{
    int file = memfd_create("emberline", MFD_CLOEXEC);
    if (file < 0 ||
        write(file, (const void *)source.address, source.size_bytes) == (ssize_t)source.size_bytes)
        return file;
    close(file);
    return -1;
}

/* Returns whether the relay is answering. */
static bool offer(struct elf_source source, const struct config *config)
{
    if (source.is_vdso || !symtab_find_section(source, ".debug_info", 0, &(Elf64_Shdr){0}))
        return true;
    if (source.file >= 0)
        return relay_send_file(&config->relay, source.file);
    int copy = source.size_bytes <= config->memory_bytes / 2 ? copy_of(source) : -1;
    if (copy < 0)
        return true;
    bool is_sent = relay_send_file(&config->relay, copy);
    close(copy);
    return is_sent;
}

void debug_files_send(const struct modules *modules, const struct config *config)
{
    bool has_relay = *config->relay.name;
    for (uint32_t image = IMAGE_PROGRAM; has_relay && image < modules->count; image++) {
        const struct module *module = &modules->by_image[image];
        if (!module->number_in_upload || is_offered[image] || !image_get(image)->has_build_id)
            continue;
        struct elf_source source = files_open(image, module->path);
        has_relay = offer(source, config);
        files_close(source);
        is_offered[image] = true;
    }
}
