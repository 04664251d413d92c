"""Which CPU levels this machine can run. Built for the baseline, and imported before the rest."""

# Single features are tested because Clang 14 does not know the levels by name.
cdef extern from *:
    """
    #if defined(__x86_64__)
    #define CPU_HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define CPU_HAS(feature) 0
    #endif
    """
    const char* COMPILER "__VERSION__"
    bint HAS_AVX2 '(CPU_HAS("avx2") && CPU_HAS("fma") && CPU_HAS("bmi") && CPU_HAS("bmi2"))'
    bint HAS_AVX512 '(CPU_HAS("avx512vl") && CPU_HAS("avx512bw") && CPU_HAS("avx512dq"))'
    bint HAS_VNNI 'CPU_HAS("avx512vnni")'

compiler = COMPILER.decode()


def supported_levels():
    """Return the levels' names, lowest first."""
    levels = ["baseline"]
    if HAS_AVX2:
        levels.append("avx2")
        if HAS_AVX512 and HAS_VNNI:
            levels.append("avx512")
    return levels
