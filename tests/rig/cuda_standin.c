/* A stand-in for libcuda.so.1, for the one thing that the real one cannot do without a GPU:
 * closing a context clears the busy counter of the card in CUDA_VISIBLE_DEVICES. */
#include <stdio.h>
#include <stdlib.h>

static int context;

int cuInit(unsigned flags) { return getenv("CUDA_VISIBLE_DEVICES") ? 0 : 100; }
int cuDeviceGet(int *device, int ordinal) { *device = 41; return ordinal ? 101 : 0; }
int cuCtxCreate_v2(void **out, unsigned flags, int device) { *out = &context; return device == 41 ? 0 : 101; }

int cuCtxDestroy_v2(void *given) {
    if (given != &context) return 201;
    FILE *changes = fopen("/run/rig/state.changes", "a");
    fprintf(changes, "gpu%d.utilization 0\n", atoi(getenv("CUDA_VISIBLE_DEVICES") + 4));
    return fclose(changes);
}
