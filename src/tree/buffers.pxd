"""Raw pointers into NumPy arrays. The caller vouches for the dtype and keeps the array alive."""
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.string cimport memcpy


cdef inline void* address_of(object array) except? NULL:
    """Return where a C-ordered array starts, or NULL for None."""
    cdef Py_buffer view
    if array is None:
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef void* start = view.buf
    PyBuffer_Release(&view)
    return start


cdef inline void* scratch(list owner, Py_ssize_t n_bytes) except NULL:
    """Return unset memory that starts a cache line and has room for one vector past its end."""
    from numpy import empty
    block = empty(n_bytes + 128, "u1")
    owner.append(block)
    return <void*>((<size_t>address_of(block) + 63) & ~<size_t>63)


cdef inline object filled(object array, const void* source):
    if array.size:
        memcpy(address_of(array), source, array.nbytes)
    return array
