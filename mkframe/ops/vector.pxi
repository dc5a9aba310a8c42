# Left to themselves, compilers keep a tile's sums in memory, at a fifth of the speed. So such
# loops are written over the widest vector that the build has. ROWS × 2 of those fill its registers.
cdef extern from *:
    """
    #if !defined(__GNUC__)
    typedef float mkframe_vector;
    #elif defined(__AVX512F__)
    typedef float mkframe_vector __attribute__((vector_size(64), aligned(4)));
    #elif defined(__AVX__)
    typedef float mkframe_vector __attribute__((vector_size(32), aligned(4)));
    #else
    typedef float mkframe_vector __attribute__((vector_size(16), aligned(4)));
    #endif
    #define MKFRAME_ROWS (sizeof(mkframe_vector) == 64 ? 8 : 4)
    """
    ctypedef float vector "mkframe_vector"
    enum:
        ROWS "MKFRAME_ROWS"
