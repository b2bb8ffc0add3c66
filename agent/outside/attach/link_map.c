#include "outside/attach/link_map.h"

#include <link.h>
#include <string.h>

#define MOST_STEPS 4096 /* along any one table or chain */
#define MOST_SEGMENTS 64
#define MOST_NOTES 16

static struct memory_reader reader_of(struct target *target, uint8_t *window, size_t window_bytes)
{
    return (struct memory_reader){.window = window, .window_bytes = window_bytes, .foreign = &target->memory};
}

static bool has_go_note(struct memory_reader *reader, uintptr_t at, uintptr_t end)
{
    struct {
        Elf64_Nhdr header;
        char owner[4];
    } note;
    for (size_t i = 0; i < MOST_NOTES && at < end && reader_read(reader, at, &note, sizeof note); i++) {
        if (memcmp(note.owner, "Go", sizeof "Go") == 0)
            return true;
        at += sizeof note.header + roundup((size_t)note.header.n_namesz, 4) +
              roundup((size_t)note.header.n_descsz, 4);
    }
    return false;
}

static void read_segments(struct memory_reader *reader, struct loaded_file *file)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    if (!reader_read(reader, file->start, &header, sizeof header))
        return;
    for (size_t i = 0; i < MIN(header.e_phnum, MOST_SEGMENTS); i++) {
        if (!reader_read(reader, file->start + header.e_phoff + i * sizeof segment, &segment, sizeof segment))
            return;
        uintptr_t start = file->bias + segment.p_vaddr, end = start + segment.p_memsz;
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X)
            file->code_end = end;
        else if (segment.p_type == PT_NOTE)
            file->is_from_go |= has_go_note(reader, start, end);
    }
}

static void find_tables(struct memory_reader *reader, struct loaded_file *file)
{
    Elf64_Dyn entry;
    uintptr_t section = file->start + file->image.dynamic;
    for (size_t i = 0; i < MOST_STEPS; i++) {
        if (!reader_read(reader, section + i * sizeof entry, &entry, sizeof entry) || entry.d_tag == DT_NULL)
            return;
        /* The loader has relocated it, unless the section is read-only. */
        uintptr_t address = entry.d_un.d_ptr + (entry.d_un.d_ptr < file->bias ? file->bias : 0);
        if (entry.d_tag == DT_SYMTAB)
            file->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            file->strings = address;
        else if (entry.d_tag == DT_GNU_HASH)
            file->gnu_hash = address;
        else if (entry.d_tag == DT_HASH)
            file->hash = address;
    }
}

bool loaded_file_read(struct target *target, uintptr_t start, struct loaded_file *out)
{
    uint8_t window[KIB];
    struct memory_reader reader = reader_of(target, window, sizeof window);
    *out = (struct loaded_file){.start = start};
    if (!image_read(&out->image, &reader, start))
        return false;
    out->bias = start - out->image.first_address;
    read_segments(&reader, out);
    if (out->image.dynamic)
        find_tables(&reader, out);
    return true;
}

/* 0 if it cannot be read. */
static uint32_t word_at(const struct target *target, uintptr_t table, uint64_t index)
{
    uint32_t word;
    return target_read(target, table + index * sizeof word, &word, sizeof word) ? word : 0;
}

static bool defines(const struct target *target, const struct loaded_file *file, uint64_t index,
                    const char *name, Elf64_Sym *out)
{
    return target_read(target, file->symbols + index * sizeof *out, out, sizeof *out) &&
           out->st_shndx != SHN_UNDEF && target_has_text(target, file->strings + out->st_name, name);
}

/* Symbols are in the order of their buckets, and the hash of a bucket's last is odd. */
static bool find_by_gnu_hash(const struct target *target, const struct loaded_file *file, const char *name,
                             Elf64_Sym *out)
{
    struct {
        uint32_t bucket_count, first_hashed, filter_words, shift;
    } table;
    if (!target_read(target, file->gnu_hash, &table, sizeof table) || !table.bucket_count)
        return false;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    uintptr_t buckets = file->gnu_hash + sizeof table + table.filter_words * sizeof(uint64_t);
    uint64_t first = word_at(target, buckets, hash % table.bucket_count);
    for (uint64_t index = first; first && index < first + MOST_STEPS; index++) {
        uint32_t found = word_at(target, buckets, table.bucket_count + index - table.first_hashed);
        if ((found | 1) == (hash | 1) && defines(target, file, index, name, out))
            return true;
        if (found % 2 || !found)
            break;
    }
    return false;
}

static bool find_by_hash(const struct target *target, const struct loaded_file *file, const char *name,
                         Elf64_Sym *out)
{
    uint32_t hash = 0, bucket_count = word_at(target, file->hash, 0);
    for (const char *letter = name; *letter; letter++) {
        hash = (hash << 4) + (uint8_t)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t index = bucket_count ? word_at(target, file->hash, 2UL + hash % bucket_count) : 0;
    for (unsigned step = 0; index && step < MOST_STEPS; step++) {
        if (defines(target, file, index, name, out))
            return true;
        index = word_at(target, file->hash, 2UL + bucket_count + index);
    }
    return false;
}

bool loaded_file_find(const struct target *target, const struct loaded_file *file, const char *name,
                      Elf64_Sym *out)
{
    return file->gnu_hash ? find_by_gnu_hash(target, file, name, out)
                          : file->hash && find_by_hash(target, file, name, out);
}

uintptr_t loaded_file_symbol(const struct target *target, const struct loaded_file *file, const char *name)
{
    Elf64_Sym symbol;
    return loaded_file_find(target, file, name, &symbol) ? file->bias + symbol.st_value : 0;
}

static bool read_entry(struct target *target, const struct link_map *entry, uintptr_t start,
                       struct loaded_file *out)
{
    bool is_it = loaded_file_read(target, start, out) && start + out->image.dynamic == (uintptr_t)entry->l_ld;
    out->name = (uintptr_t)entry->l_name;
    return is_it;
}

/* A library's header is at its bias. A program's may be elsewhere. */
size_t link_map_read(struct target *target, uintptr_t r_debug, uintptr_t program_start,
                     struct loaded_file *files, size_t capacity)
{
    struct r_debug debug;
    struct link_map entry;
    if (!target_read(target, r_debug, &debug, sizeof debug) ||
        !target_read(target, (uintptr_t)debug.r_map, &entry, sizeof entry) ||
        !(read_entry(target, &entry, program_start, files) ||
          read_entry(target, &entry, entry.l_addr, files)))
        return 0;
    size_t count = 1;
    for (size_t step = 1;
         step < capacity && target_read(target, (uintptr_t)entry.l_next, &entry, sizeof entry); step++)
        count += read_entry(target, &entry, entry.l_addr, &files[count]);
    return count;
}
