/* Sharing memory with other code. Include ndfuse.h, not this file.
 *
 * ndf_borrow gives an array's memory out. These take yours in. */

/* An array on your memory, of the kind that the runtime's device works on, with no copy. `pointer` and `offset` are as
 * in ndf_memory: a host address, a CUdeviceptr in the primary context, or a cl_mem in the context of ndf_opencl_queue,
 * and the bytes from there to the element at index zero. The array is read-only unless `flags` has NDF_WRITABLE.
 *
 * `byte_strides` may be negative or zero, and NULL means C order. For the rows of cudaMallocPitch they are the pitch
 * and the size of an element. They must be multiples of that size, to which the elements must be aligned on a GPU.
 * Every byte from the lowest element to the highest must be valid.
 *
 * An operation on the array has finished when it returns. On CUDA it first waits for every stream of the context. On
 * OpenCL your work on the memory must be in ndf_opencl_queue, or have finished. `release` is as for ndf_wrap. */
ndf_status ndf_wrap_device(ndf_runtime *runtime, ndf_dtype dtype, int32_t ndim, const int64_t *shape,
                           const int64_t *byte_strides, void *pointer, size_t offset, ndf_flags flags,
                           ndf_release release, void *context, ndf_array **result);

/* The cl_command_queue in which all of an OpenCL device's work runs, in order. It lasts as long as the process.
 * clGetCommandQueueInfo(CL_QUEUE_CONTEXT) gives its context. Any other device gives NDF_ERROR_VALUE. */
ndf_status ndf_opencl_queue(ndf_runtime *runtime, void **queue);
