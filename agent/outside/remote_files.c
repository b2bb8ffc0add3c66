#include "outside/remote_files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "outside/closer.h"
#include "outside/errand.h"

#define BLOCK_BYTES (16 * KIB)
#define CACHED_BLOCKS 64

/* The headers of older kernels lack these. */
#define KIND_FUSE 0x65735546
#define KIND_CEPH 0x00c36400
#define KIND_CIFS 0xff534d42
#define KIND_SMB2 0xfe534d42
#define KIND_LUSTRE 0x0bd00bd0

struct block {
    struct errand errand;
    int file, copy; /* the errand has a descriptor of its own */
    uint64_t offset;
    ssize_t size_bytes;
    char bytes[BLOCK_BYTES];
};

/* An errand costs a thread, and a walk reads a few bytes at a time. */
static struct block *cache[CACHED_BLOCKS];

bool remote_files_include(int file)
{
    static const uint32_t kinds[] = {NFS_SUPER_MAGIC,  V9FS_MAGIC, AFS_FS_MAGIC, AFS_SUPER_MAGIC,
                                     CODA_SUPER_MAGIC, KIND_FUSE,  KIND_CEPH,    KIND_CIFS,
                                     KIND_SMB2,        KIND_LUSTRE};
    struct statfs system;
    if (fstatfs(file, &system) != 0)
        return true;
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

static void fill(struct errand *errand)
{
    struct block *block = (struct block *)errand;
    block->size_bytes = pread(block->copy, block->bytes, BLOCK_BYTES, (off_t)block->offset);
    close(block->copy);
    block->copy = -1;
}

static void discard(struct errand *errand)
{
    closer_take(((struct block *)errand)->copy);
    free(errand);
}

static const struct block *block_at(int file, uint64_t offset)
{
    struct block **slot = &cache[random_next(&(uint64_t){offset + (uint64_t)file}) % CACHED_BLOCKS];
    if (*slot && (*slot)->file == file && (*slot)->offset == offset)
        return *slot;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.errand = {.run = fill, .discard = discard, .owner = -1 - file},
                            .file = file,
                            .copy = fcntl(file, F_DUPFD_CLOEXEC, 0),
                            .offset = offset};
    if (!errand_run(&block->errand)) {
        errno = ETIMEDOUT;
        return NULL;
    }
    free(*slot);
    return *slot = block;
}

bool remote_files_read(struct elf_source source, void *buffer, size_t bytes, uint64_t offset)
{
    for (size_t done = 0, more; done < bytes; done += more) {
        size_t inside = (offset + done) % BLOCK_BYTES;
        const struct block *block = block_at(source.file, offset + done - inside);
        if (!block || block->size_bytes <= (ssize_t)inside)
            return false;
        more = MIN(bytes - done, (size_t)block->size_bytes - inside);
        memcpy((char *)buffer + done, block->bytes + inside, more);
    }
    return true;
}

void remote_files_forget(void)
{
    for (size_t i = 0; i < CACHED_BLOCKS; i++) {
        free(cache[i]);
        cache[i] = NULL;
    }
}
