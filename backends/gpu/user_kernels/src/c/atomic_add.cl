// CUDA's atomicAdd.
#define _ADDS(type, space) static __attribute__((overloadable)) type atomicAdd(volatile space type* to, type value)
#define _ADDS_BY_EXCHANGE(type, space, bits, exchange) _ADDS(type, space) { \
    bits seen = 0, expected; \
    do { \
        expected = seen; \
        seen = exchange((volatile space bits*)to, expected, as_##bits(as_##type(expected) + value)); \
    } while (seen != expected); \
    return as_##type(seen); \
}
#define _ADDS_NARROW(space) \
    _ADDS(int, space) { return atomic_add(to, value); } \
    _ADDS(uint, space) { return atomic_add(to, value); } \
    _ADDS_BY_EXCHANGE(float, space, uint, atomic_cmpxchg)
#define _ADDS_WIDE(space) \
    _ADDS(long, space) { return atom_add(to, value); } \
    _ADDS(ulong, space) { return atom_add(to, value); } \
    _ADDS_BY_EXCHANGE(double, space, ulong, atom_cmpxchg)
_ADDS_NARROW(__global)
_ADDS_NARROW(__local)
#ifdef cl_khr_int64_base_atomics
_ADDS_WIDE(__global)
_ADDS_WIDE(__local)
#endif
