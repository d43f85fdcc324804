"""A real CUDA job that needs only the driver: it holds some memory and keeps a kernel running.

It prints one line of JSON once the kernel has given the right answer, and ends when stdin closes.
Meanwhile it prints its steps to stderr, as a training job does. A step is one run of the kernel.
A signal would be the wrong way to end the job, because that can hang the other clients of MPS.
"""

import ctypes
import json
import select
import sys
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p

MEMORY_BYTES = 128 << 20
_BASE, _EXPONENT = 3, 1_000_000
_PRINT_EVERY_S = 0.05

# Writes base ** exponent, modulo 2 ** 32. The driver compiles it for the GPU at hand.
_PTX = b"""
.version 4.0
.target sm_30
.address_size 64
.visible .entry power(.param .u64 result, .param .u32 base, .param .u32 exponent) {
    .reg .pred %more;
    .reg .u32 %base, %left, %product;
    .reg .u64 %result;
    ld.param.u64 %result, [result];
    ld.param.u32 %base, [base];
    ld.param.u32 %left, [exponent];
    mov.u32 %product, 1;
AGAIN:
    mul.lo.u32 %product, %product, %base;
    sub.u32 %left, %left, 1;
    setp.ne.u32 %more, %left, 0;
    @%more bra AGAIN;
    cvta.to.global.u64 %result, %result;
    st.global.u32 [%result], %product;
    ret;
}
"""


class _Cuda:
    """The driver's functions. A call that fails ends the job with the name of the error."""

    def __init__(self):
        self._library = ctypes.CDLL("libcuda.so.1")

    def __getattr__(self, name):
        def call(*arguments):
            if error := getattr(self._library, name)(*arguments):
                self._library.cuGetErrorName(error, byref(text := c_char_p()))
                sys.exit(f"{name} failed with error {error}, {(text.value or b'unknown').decode()}")

        return call


def _open_first_gpu(cuda):
    """Returns how many GPUs the job sees, and the PCI address of the one that it uses."""
    cuda.cuInit(0)
    cuda.cuDeviceGetCount(byref(count := c_int()))
    cuda.cuDeviceGet(byref(device := c_int()), 0)
    cuda.cuDeviceGetPCIBusId(bus_id := ctypes.create_string_buffer(32), len(bus_id), device)
    cuda.cuDevicePrimaryCtxRetain(byref(context := c_void_p()), device)
    cuda.cuCtxSetCurrent(context)
    return {"gpu_count": count.value, "bus_id": bus_id.value.decode()}


def _run_kernel(cuda, kernel, memory):
    values = memory, c_uint(_BASE), c_uint(_EXPONENT)
    parameters = (c_void_p * len(values))(*map(ctypes.addressof, values))
    grid = block = 1, 1, 1
    cuda.cuLaunchKernel(kernel, *grid, *block, 0, None, parameters, None)
    cuda.cuCtxSynchronize()
    cuda.cuMemcpyDtoH_v2(byref(result := c_uint()), memory, c_size_t(ctypes.sizeof(result)))
    if result.value != pow(_BASE, _EXPONENT, 1 << 32):
        sys.exit(f"the kernel computed a wrong result, {result.value}")


def main():
    place = _open_first_gpu(cuda := _Cuda())
    cuda.cuMemAlloc_v2(byref(memory := c_uint64()), c_size_t(MEMORY_BYTES))
    cuda.cuModuleLoadData(byref(module := c_void_p()), _PTX)
    cuda.cuModuleGetFunction(byref(kernel := c_void_p()), module, b"power")
    _run_kernel(cuda, kernel, memory)
    print(json.dumps(place), flush=True)
    steps, printed_at = 0, 0.0
    while not select.select([sys.stdin], [], [], 0)[0]:
        _run_kernel(cuda, kernel, memory)
        steps += 1
        if time.monotonic() - printed_at >= _PRINT_EVERY_S:
            printed_at = time.monotonic()
            print(f"step {steps}", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
