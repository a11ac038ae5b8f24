// embed.h: files whose text becomes part of the program.
#pragma once

// Defines `const char symbol[]` as the text of the file at `path`, with a NUL after it. The
// assembler reads the file, so the build must be told that the object depends on it.
#define HR_EMBED(symbol, path)                                                                     \
    __asm__(".pushsection .rodata\n" #symbol ":\n.incbin \"" path "\"\n.byte 0\n.popsection");     \
    extern const char(symbol)[] __attribute__((visibility("hidden")))
