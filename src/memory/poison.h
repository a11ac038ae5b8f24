// poison.h: lets AddressSanitizer see the bounds of blocks that do not come from malloc.
#pragma once

#include "base/base.h"

#if defined(__SANITIZE_ADDRESS__)
#define HR_POISONING 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HR_POISONING 1
#endif
#endif

#ifdef HR_POISONING
#include <sanitizer/asan_interface.h>
#define hr_poison(start, size_bytes) ASAN_POISON_MEMORY_REGION(start, size_bytes)
#define hr_unpoison(start, size_bytes) ASAN_UNPOISON_MEMORY_REGION(start, size_bytes)
#else
#define HR_POISONING 0
#define hr_poison(start, size_bytes) ((void)(start), (void)(size_bytes))
#define hr_unpoison(start, size_bytes) ((void)(start), (void)(size_bytes))
#endif
