/* Puts a file into the binary. server/CMakeLists.txt must list it as a dependency of the source. */
#pragma once

/* Defines `const char name[]`, the file's text with a NUL after it. */
#define EMBED_TEXT(name, path)                                                                               \
    __asm__(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection");                 \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT(bugprone-macro-parentheses) */
