"""Raw pointers into NumPy arrays. The caller vouches for the dtype and keeps the array alive."""
from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.module cimport PyImport_AddModule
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


cdef inline object numpy():
    """A .pxd cannot import, and an import statement would take longer than an allocation."""
    return <object>PyImport_AddModule("numpy")


cdef inline void* scratch(list owner, Py_ssize_t n_bytes) except NULL:
    """Return unset memory that starts a cache line and has room for one vector past its end."""
    block = numpy().empty(n_bytes + 128, "u1")
    owner.append(block)
    return <void*>((<size_t>address_of(block) + 63) & ~<size_t>63)


cdef inline object aligned_zeros(Py_ssize_t n, dtype="d"):
    """Return an array of n zeros that starts a cache line."""
    spare = numpy().zeros(n + 64, dtype)
    cdef Py_ssize_t skip = (-<Py_ssize_t>address_of(spare) & 63) // spare.itemsize
    return spare[skip:skip + n]


cdef inline object filled(object array, const void* source):
    if array.size:
        memcpy(address_of(array), source, array.nbytes)
    return array
