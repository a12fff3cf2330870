// A second build of xxHash, for AVX2, which gives the same values in half the time. Nothing else may be included here,
// since an inline function that was built for AVX2 could be the copy that the linker keeps.
#if defined(__x86_64__) && !defined(__clang__)
#pragma GCC target("avx2")
#define XXH_VECTOR 2
#include <immintrin.h>
#endif
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace headrace {

uint64_t hash64_with_avx2(const void* data, size_t size) { return XXH3_64bits(data, size); }

}  // namespace headrace
