"""One vector register of float, double or int. Loads and stores need no alignment.

In a fused function leave the template argument to be deduced, as in `splat(<floating>0)`:
Cython cannot specialise `splat[floating](0)`.
"""
from libc.stdint cimport int8_t


cdef extern from "simd.h" nogil:
    enum:
        VECTOR_BYTES
        LANES          # floats in a vector
        DOUBLES        # doubles in a vector
        TILE_VECS      # vectors across a register tile
        FAST_BYTE_DOT  # whether byte_dot is an instruction, not an emulation
        SUMS_PER_LANE  # 2 where byte_dot keeps two wrapping 16-bit sums in a lane, else 1

    int lowest_bit "__builtin_ctz"(unsigned)


cdef extern from "simd.h" namespace "simd" nogil:
    cdef cppclass vec[T]:
        vec[T] operator+(vec[T])
        vec[T] operator-(vec[T])
        vec[T] operator*(vec[T])
        vec[T] operator/(vec[T])
        vec[T] operator<<(vec[T])
        T operator[](int)

    void prefetch(const void*)
    void claim_line(const void*)  # prefetch for writing
    T* aligned[T](T*)  # the next address at which no vector straddles two cache lines
    vec[T] splat[T](T)
    vec[T] load[T](const T*)
    void store[T](T*, vec[T])
    vec[double] load_doubles[T](const T*)
    vec[double] load_first_doubles[T](const T*, int n)  # the other lanes are 0
    vec[float] load_bytes(const int8_t*)
    void store_bytes(int8_t*, vec[float] whole_numbers)
    vec[float] to_floats(vec[int])

    # vmin and vmax return the second argument if either is NaN.
    vec[T] vmin[T](vec[T], vec[T])
    vec[T] vmax[T](vec[T], vec[T])
    vec[T] vabs[T](vec[T])
    vec[T] vsqrt[T](vec[T])
    T vsum[T](vec[T])
    T vlargest[T](vec[T])
    vec[T] where_less[T](vec[T] a, vec[T] b, vec[T] yes, vec[T] no)
    vec[T] ones_where_unequal[T](vec[T], vec[T])
    # Bit i is set unless a[i] > b[i], so NaN sets it.
    unsigned not_above[T](vec[T] a, vec[T] b)

    # These act on the lanes' bit patterns.
    vec[T] shift_left[T](vec[T], int)
    vec[T] shift_right[T](vec[T], int)
    vec[T] merge_bits[T](vec[T], vec[T])
    vec[T] common_bits[T](vec[T], vec[T])

    # Per lane, adds four unsigned bytes times four signed bytes. Where SUMS_PER_LANE is 2, bytes
    # 0-1 and 2-3 go to separate sums, and the unsigned bytes must be below 128.
    vec[int] byte_dot(vec[int] sums, vec[int] unsigned_bytes, vec[int] signed_bytes)
    vec[int] byte_dot_total(vec[int] sums)
    # Per lane, the sum of the absolute differences of eight unsigned bytes.
    vec[long long] byte_distances(vec[long long], vec[long long])
    vec[int] interleaved(vec[long long] even, vec[long long] odd)  # of values below 2^31

    vec[T] where_equal[T](vec[T] a, vec[T] b, vec[T] yes, vec[T] no)
    vec[double] load_integers(const int*)
    vec[double] load_bit_field(const long long*, int shift, long long mask)  # of up to 52 bits
    vec[double] load_longs(const long long*)  # this and the next: of sizes below 2^51
    vec[long long] nearest_longs(vec[double])

    cdef cppclass long_pair:
        long_pair operator+(long_pair)
    long_pair load_pair(const long long*)
    void store_pair(long long*, long_pair)

    # One addition of two or four neighbouring numbers, whatever the vector's width.
    void add_pair "simd::add_short<2>"(long long* sums, const long long* terms)
    void add_quad "simd::add_short<4>"(double* sums, const double* terms)
