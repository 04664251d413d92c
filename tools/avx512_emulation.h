// Included ahead of every kernel by `make avx512-emulated`. It gives the avx2 level the avx512
// level's 64-byte vectors, tiles and byte sums, so a CPU without AVX-512 can test that logic. The
// compiler splits wide arithmetic by itself; here are the instructions that simd.h names.
#if defined(__AVX2__) && defined(__cplusplus)
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <immintrin.h>

namespace emulated {

template <class To, class Lane> inline To each(Lane lane) {
    To out;
    for (unsigned i = 0; i < sizeof out / sizeof out[0]; i++) out[i] = lane(i);
    return out;
}
template <class V> inline V roots(V a) { return each<V>([&](int i) { return std::sqrt(a[i]); }); }
template <class To, class From> inline To widened(From a) {
    return each<To>([&](int i) { return a[i]; });
}
template <class To, class T> inline To masked(unsigned mask, const T* p) {
    return each<To>([&](int i) { return mask >> i & 1 ? p[i] : 0; });
}
template <class V> inline unsigned not_greater(V a, V b) {
    unsigned mask = 0;
    for (unsigned i = 0; i < sizeof a / sizeof a[0]; i++) mask |= unsigned(!(a[i] > b[i])) << i;
    return mask;
}
inline __v8di byte_gaps(__v64qu a, __v64qu b) {
    __v8di sums = {};
    for (int i = 0; i < 64; i++) sums[i / 8] += a[i] > b[i] ? a[i] - b[i] : b[i] - a[i];
    return sums;
}
inline __v16si byte_products(__v16si u, __v16si s) {
    __v16si sums = {};
    for (int b = 0; b < 32; b += 8) sums += (u >> b & 255) * ((__v16si)((__v16su)s << (24 - b)) >> 24);
    return sums;
}

}  // namespace emulated

#undef _mm512_cmp_ps_mask
#undef _mm512_cmp_pd_mask
#define _mm512_sqrt_ps emulated::roots
#define _mm512_sqrt_pd emulated::roots
#define _mm512_cmp_ps_mask(a, b, not_greater_than) emulated::not_greater(a, b)
#define _mm512_cmp_pd_mask(a, b, not_greater_than) emulated::not_greater(a, b)
#define _mm512_cvtps_pd emulated::widened<__v8df>
#define _mm512_cvtepi8_epi32(a) emulated::widened<__v16si>((__v16qs)a)
#define _mm512_cvtepi32_pd(a) emulated::widened<__v8df>((__v8si)a)
#define _mm256_maskz_loadu_ps emulated::masked<__v8sf>
#define _mm512_maskz_loadu_pd emulated::masked<__v8df>
#define _mm512_sad_epu8(a, b) emulated::byte_gaps((__v64qu)a, (__v64qu)b)
#define __asm__(...) sum += emulated::byte_products(u, s)  // byte_dot's vpdpbusd
#define __AVX512VNNI__ 1
#include "../src/common/simd.h"
#undef __AVX512VNNI__
#undef __asm__
#endif
