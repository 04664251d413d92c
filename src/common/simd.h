// The vector type, as wide as the CPU level being compiled for, and the operations that C++
// cannot spell with an operator. simd.pxd documents them.
#pragma once
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#if defined(__x86_64__)
#include <immintrin.h>
#endif

#if defined(__AVX512VNNI__)
#define X86(operation) _mm512_##operation
enum { VECTOR_BYTES = 64, TILE_VECS = 4, FAST_BYTE_DOT = 1, SUMS_PER_LANE = 1 };
#elif defined(__AVX2__)
#define X86(operation) _mm256_##operation
enum { VECTOR_BYTES = 32, TILE_VECS = 2, FAST_BYTE_DOT = 1, SUMS_PER_LANE = 2 };
#else
enum { VECTOR_BYTES = 16, TILE_VECS = 2, FAST_BYTE_DOT = 0, SUMS_PER_LANE = 1 };
#endif
enum { LANES = VECTOR_BYTES / 4, DOUBLES = VECTOR_BYTES / 8 };

namespace simd {

template <class T, int BYTES> struct sized { typedef T type __attribute__((vector_size(BYTES))); };
template <class T> using vec = typename sized<T, VECTOR_BYTES>::type;
template <class T> using bits = vec<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;
template <class T> constexpr int lanes() { return VECTOR_BYTES / sizeof(T); }

template <class T> inline T* aligned(T* p) {
    return (T*)(((uintptr_t)p + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES);
}
// GCC deletes calls of a function that does nothing but prefetch, unless it has a side effect.
inline void prefetch(const void* p) { __builtin_prefetch(p); __asm__ volatile(""); }
#ifdef __x86_64__
inline void claim_line(const void* p) { __asm__ volatile("prefetchw %0" : : "m"(*(const char*)p)); }
#else
inline void claim_line(const void* p) { __builtin_prefetch(p, 1); __asm__ volatile(""); }
#endif
template <class T> inline vec<T> splat(T x) { return x - vec<T>{}; }
template <class T> inline vec<T> load(const T* p) { vec<T> v; memcpy(&v, p, sizeof v); return v; }
template <class T> inline void store(T* p, vec<T> v) { memcpy(p, &v, sizeof v); }

template <class T> inline vec<T> vmin(vec<T> a, vec<T> b) { return a < b ? a : b; }
template <class T> inline vec<T> vmax(vec<T> a, vec<T> b) { return a > b ? a : b; }
template <class T> inline vec<T> vabs(vec<T> a) { return (vec<T>)((bits<T>)a & (~bits<T>{} >> 1)); }
template <class T> inline vec<T> where_less(vec<T> a, vec<T> b, vec<T> yes, vec<T> no) {
    return a < b ? yes : no;
}
template <class T> inline vec<T> ones_where_unequal(vec<T> a, vec<T> b) {
    return a != b ? splat<T>(1) : vec<T>{};
}
template <class T> inline vec<T> shift_left(vec<T> a, int n) { return (vec<T>)((bits<T>)a << n); }
template <class T> inline vec<T> shift_right(vec<T> a, int n) { return (vec<T>)((bits<T>)a >> n); }
template <class T> inline vec<T> merge_bits(vec<T> a, vec<T> b) {
    return (vec<T>)((bits<T>)a | (bits<T>)b);
}
template <class T> inline vec<T> common_bits(vec<T> a, vec<T> b) {
    return (vec<T>)((bits<T>)a & (bits<T>)b);
}

template <class T> inline vec<T> vsqrt(vec<T> a) {
#ifdef X86
    if constexpr (sizeof(T) == 4) return X86(sqrt_ps)(a); else return X86(sqrt_pd)(a);
#else
    for (int i = 0; i < lanes<T>(); i++) a[i] = std::sqrt(a[i]);
    return a;
#endif
}

template <class T> inline T vsum(vec<T> a) {
    typename sized<T, 16>::type part[VECTOR_BYTES / 16];
    memcpy(part, &a, sizeof a);
    for (int i = 1; i < VECTOR_BYTES / 16; i++) part[0] += part[i];
    if constexpr (sizeof(T) == 8) return part[0][0] + part[0][1];
    else return (part[0][0] + part[0][2]) + (part[0][1] + part[0][3]);
}

template <class T> inline T vlargest(vec<T> a) {
    typename sized<T, 16>::type part[VECTOR_BYTES / 16];
    memcpy(part, &a, sizeof a);
    for (int i = 1; i < VECTOR_BYTES / 16; i++) part[0] = part[i] > part[0] ? part[i] : part[0];
    T largest = part[0][0];
    for (unsigned i = 1; i < 16 / sizeof(T); i++) largest = part[0][i] > largest ? part[0][i] : largest;
    return largest;
}

template <class T> inline unsigned not_above(vec<T> a, vec<T> b) {
#if defined(__AVX512VNNI__)
    if constexpr (sizeof(T) == 4) return _mm512_cmp_ps_mask(a, b, _CMP_NGT_UQ);
    else return _mm512_cmp_pd_mask(a, b, _CMP_NGT_UQ);
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_NGT_UQ));
    else return _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_NGT_UQ));
#elif defined(__x86_64__)
    if constexpr (sizeof(T) == 4) return _mm_movemask_ps(_mm_cmpngt_ps(a, b));
    else return _mm_movemask_pd(_mm_cmpngt_pd(a, b));
#else
    unsigned mask = 0;
    for (int i = 0; i < lanes<T>(); i++) mask |= unsigned(!(a[i] > b[i])) << i;
    return mask;
#endif
}

template <class T> inline vec<double> load_doubles(const T* p) {
#if defined(__AVX512VNNI__)
    if constexpr (sizeof(T) == 4) return _mm512_cvtps_pd(_mm256_loadu_ps(p));
#elif defined(__AVX2__)
    if constexpr (sizeof(T) == 4) return _mm256_cvtps_pd(_mm_loadu_ps(p));
#endif
    typename sized<T, sizeof(T) * lanes<double>()>::type v;
    memcpy(&v, p, sizeof v);
    return __builtin_convertvector(v, vec<double>);
}

template <class T> inline vec<double> load_first_doubles(const T* p, int n) {
#if defined(__AVX512VNNI__)
    if constexpr (sizeof(T) == 4) return _mm512_cvtps_pd(_mm256_maskz_loadu_ps((1 << n) - 1, p));
    else return _mm512_maskz_loadu_pd((1 << n) - 1, p);
#else
    vec<double> v = {};
    for (int i = 0; i < lanes<double>(); i++) v[i] = i < n ? p[i] : 0;
    return v;
#endif
}

inline vec<float> to_floats(vec<int> a) { return __builtin_convertvector(a, vec<float>); }

inline vec<float> load_bytes(const int8_t* p) {
#ifdef X86
    __m128i bytes = {};
    memcpy(&bytes, p, LANES);
    return to_floats((vec<int>)X86(cvtepi8_epi32)(bytes));
#else
    return to_floats(vec<int>{p[0], p[1], p[2], p[3]});
#endif
}

inline void store_bytes(int8_t* p, vec<float> a) {
    vec<int> whole = __builtin_convertvector(a, vec<int>);
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
    __m256i v = (__m256i)whole;
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
    _mm_storel_epi64((__m128i*)p, _mm_packs_epi16(shorts, shorts));
#else
    auto bytes = __builtin_convertvector(whole, sized<int8_t, LANES>::type);
    memcpy(p, &bytes, LANES);
#endif
}

// The assembly stops GCC from copying the accumulator, which costs a register and a slot a step.
inline vec<int> byte_dot(vec<int> sum, vec<int> u, vec<int> s) {
#if defined(__AVX512VNNI__)
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(u), "v"(s));
#elif defined(__AVX2__)
    __asm__("vpaddw %1, %0, %0" : "+x"(sum) : "x"(_mm256_maddubs_epi16((__m256i)u, (__m256i)s)));
#else
    for (int b = 0; b < 32; b += 8)
        sum += (u >> b & 255) * (shift_left<int>(s, 24 - b) >> 24);
#endif
    return sum;
}

inline vec<int> byte_dot_total(vec<int> sum) {
#if defined(__AVX2__) && !defined(__AVX512VNNI__)
    return (vec<int>)_mm256_madd_epi16((__m256i)sum, _mm256_set1_epi16(1));
#else
    return sum;
#endif
}

inline vec<long long> byte_distances(vec<long long> a, vec<long long> b) {
#ifdef X86
    return X86(sad_epu8)(a, b);
#else
    vec<uint8_t> x = (vec<uint8_t>)a, y = (vec<uint8_t>)b, gaps = x > y ? x - y : y - x;
    vec<long long> sums = {};
    for (int i = 0; i < VECTOR_BYTES; i++) sums[i / 8] += gaps[i];
    return sums;
#endif
}

inline vec<int> interleaved(vec<long long> even, vec<long long> odd) {
    return (vec<int>)(even | odd << 32);
}

template <class T> inline vec<T> where_equal(vec<T> a, vec<T> b, vec<T> yes, vec<T> no) {
    return a == b ? yes : no;
}

// Before AVX-512 no instruction converts these, but 2^52 + n has n as its low bits.
inline vec<double> load_bit_field(const long long* p, int shift, uint64_t mask) {
    return merge_bits<double>((vec<double>)((bits<double>)load(p) >> shift & mask), splat(0x1p52))
        - 0x1p52;
}

inline vec<double> load_longs(const long long* p) {
    return (vec<double>)(load(p) + (vec<long long>)splat(0x1.8p52)) - 0x1.8p52;
}

inline vec<long long> nearest_longs(vec<double> a) {
    return (vec<long long>)(a + 0x1.8p52) - (vec<long long>)splat(0x1.8p52);
}

inline vec<double> load_integers(const int* p) {
#ifdef X86
    sized<long long, VECTOR_BYTES / 2>::type v;
    memcpy(&v, p, sizeof v);
    return X86(cvtepi32_pd)(v);
#else
    return vec<double>{double(p[0]), double(p[1])};
#endif
}

using long_pair = sized<long long, 16>::type;
inline long_pair load_pair(const long long* p) { long_pair v; memcpy(&v, p, 16); return v; }
inline void store_pair(long long* p, long_pair v) { memcpy(p, &v, 16); }

template <int N, class T> inline void add_short(T* sums, const T* terms) {
    typename sized<T, N * sizeof(T)>::type a, b;
    memcpy(&a, sums, sizeof a);
    memcpy(&b, terms, sizeof b);
    a += b;
    memcpy(sums, &a, sizeof a);
}

}  // namespace simd
