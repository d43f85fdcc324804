/* A stand-in for libnvidia-ml.so.1, for the real pynvml to drive.
 *
 * It answers from the file named by $RIG_STATE, one "key value" a line (see gpus.py).
 * Lines in $RIG_STATE.changes, which the other stand-ins append to, come after it and win.
 * A missing key is "not supported", and a value "!N" is error N.
 */
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, TIMEOUT = 10, NO_FUNCTION = 13 };
typedef unsigned long long u64;
typedef uintptr_t Device; /* 1 + the GPU's index, plus 100 * (1 + index) for a MIG slice */

static char state[1 << 22];

static FILE *open_state(const char *suffix) {
    char path[4096];
    snprintf(path, sizeof path, "%s%s", getenv("RIG_STATE"), suffix);
    return fopen(path, "r");
}

static void load(void) {
    size_t size = 1;
    for (int part = 0; part < 2; part++) {
        FILE *file = open_state(part ? ".changes" : "");
        if (file) size += fread(state + size, 1, sizeof state - size - 1, file), fclose(file);
    }
    state[0] = '\n';
    state[size] = 0;
}

static const char *find(const char *key) {
    char pattern[96];
    const char *last = NULL;
    snprintf(pattern, sizeof pattern, "\n%s ", key);
    for (const char *at = state; (at = strstr(at, pattern)); at++) last = at;
    return last ? last + strlen(pattern) : NULL;
}

static long setting(const char *key) { return find(key) ? atol(find(key)) : 0; }

static int field(Device device, const char *name, const char **value) {
    char key[64];
    int gpu = device % 100 - 1, slice = device / 100 - 1;
    snprintf(key, sizeof key, "gpu%d.lost", gpu);
    if (setting(key)) return setting(key);
    if (slice < 0) snprintf(key, sizeof key, "gpu%d.%s", gpu, name);
    else snprintf(key, sizeof key, "gpu%d.mig%d.%s", gpu, slice, name);
    if (!(*value = find(key))) return NOT_SUPPORTED;
    return **value == '!' ? atoi(*value + 1) : OK;
}

static int wide(Device device, const char *name, u64 *out) {
    const char *value;
    int error = field(device, name, &value);
    if (!error) *out = strtoull(value, NULL, 10);
    return error;
}

static int number(Device device, const char *name, unsigned *out) {
    u64 value = 0;
    int error = wide(device, name, &value);
    *out = value;
    return error;
}

static int copy_line(const char *value, char *out, unsigned size) {
    snprintf(out, size, "%.*s", (int)strcspn(value, "\n"), value);
    return OK;
}

static int text(Device device, const char *name, char *out, unsigned size) {
    const char *value;
    int error = field(device, name, &value);
    return error ? error : copy_line(value, out, size);
}

/* The open file stands for a handle on the driver, which blocks a reset. */
int nvmlInitWithFlags(unsigned flags) {
    load();
    open_state(".handle");
    usleep(1000 * setting("start_ms"));
    return setting("init_error");
}
int nvmlShutdown(void) { return OK; }
const char *nvmlErrorString(int error) { return "Unknown Error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return copy_line(find("version"), out, size); }
int nvmlSystemGetCudaDriverVersion(int *out) { *out = 12020; return OK; }

static void hang_if_told(void) {
    sigset_t all, before; /* deaf to signals, like a process in state D */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    for (; setting("hang"); load()) usleep(100000);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Every query starts here, so this is where the driver is slow, hangs or crashes. */
int nvmlDeviceGetCount_v2(unsigned *count) {
    load();
    if (setting("crash")) raise(SIGKILL);
    if (!setting("gpu0.slow_while_off") || !setting("gpu0.persistence")) usleep(1000 * setting("delay_ms"));
    hang_if_told();
    *count = setting("count");
    return OK;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device *out) {
    const char *uuid;
    return field(*out = index + 1, "uuid", &uuid);
}

int nvmlDeviceGetUUID(Device d, char *out, unsigned size) { return text(d, "uuid", out, size); }
int nvmlDeviceGetName(Device d, char *out, unsigned size) { return text(d, "name", out, size); }
int nvmlDeviceGetPciInfo_v3(Device d, char *out) { return text(d, "bus_id", out + 36, 32); }

/* A slow driver is pinged with this call. Reloading the state at every call would be costly. */
int nvmlDeviceGetTemperature(Device d, int sensor, unsigned *out) {
    if (setting("delay_ms") || setting("call_ms")) load(), usleep(1000 * setting("call_ms")), hang_if_told();
    return number(d, "temperature", out);
}

int nvmlDeviceGetTemperatureThreshold(Device d, int kind, unsigned *out) { return number(d, kind == 1 ? "slowdown" : "?", out); }

/* A card that is "scrubbing" reads busy for as long as persistence is off. */
int nvmlDeviceGetUtilizationRates(Device d, unsigned *out) {
    unsigned persistent = 1;
    if (!number(d, "scrubbing", out)) number(d, "persistence", &persistent);
    return persistent ? number(d, "utilization", out) : (*out = 100, OK);
}

int nvmlDeviceGetPowerUsage(Device d, unsigned *out) { return number(d, "power_mw", out); }
int nvmlDeviceGetEnforcedPowerLimit(Device d, unsigned *out) { return number(d, "limit_mw", out); }
int nvmlDeviceGetPowerManagementDefaultLimit(Device d, unsigned *out) { return number(d, "default_limit_mw", out); }
int nvmlDeviceGetCurrPcieLinkWidth(Device d, unsigned *out) { return number(d, "pcie_width", out); }
int nvmlDeviceGetMaxPcieLinkWidth(Device d, unsigned *out) { return number(d, "pcie_max_width", out); }
int nvmlDeviceGetAddressingMode(Device d, unsigned out[2]) { return number(d, "addressing_mode", &out[1]); }
int nvmlDeviceGetTemperatureV(Device d, unsigned out[3]) { return number(d, "temperature_v", &out[2]); }
int nvmlDeviceGetFanSpeed(Device d, unsigned *out) { return number(d, "fan", out); }
int nvmlDeviceGetClockInfo(Device d, int kind, unsigned *out) { return number(d, kind == 1 ? "sm_clock" : kind == 2 ? "memory_clock" : "?", out); }
int nvmlDeviceGetMaxClockInfo(Device d, int kind, unsigned *out) { return number(d, kind == 1 ? "max_sm_clock" : "?", out); }
int nvmlDeviceGetCurrentClocksThrottleReasons(Device d, u64 *out) { return wide(d, "throttle", out); }
int nvmlDeviceGetPersistenceMode(Device d, unsigned *out) { return number(d, "persistence", out); }
int nvmlDeviceGetComputeMode(Device d, unsigned *out) { return number(d, "compute_mode", out); }
int nvmlDeviceGetMigMode(Device d, unsigned *now, unsigned *pending) { return number(d, "mig", now); }
int nvmlDeviceGetMaxMigDeviceCount(Device d, unsigned *out) { *out = 7; return OK; }
int nvmlDeviceGetGpuInstanceId(Device d, unsigned *out) { return number(d, "instance", out); }
int nvmlDeviceGetComputeInstanceId(Device d, unsigned *out) { *out = 0; return OK; }

int nvmlDeviceGetIndex(Device d, unsigned *out) { *out = d - 1; return OK; } /* for gpustat */
int nvmlDeviceGetMinorNumber(Device d, unsigned *out) { return number(d, "minor", out); }
int nvmlDeviceGetTotalEccErrors(Device d, int kind, int since, u64 *out) { return wide(d, kind == 1 && since == 0 ? "uncorrected" : "?", out); }
int nvmlDeviceGetRetiredPagesPendingStatus(Device d, unsigned *out) { return number(d, "retirement_pending", out); }

int nvmlDeviceGetRemappedRows(Device d, unsigned *corrected, unsigned *not, unsigned *pending, unsigned *failed) {
    number(d, "remap_failed", failed);
    return number(d, "remap_pending", pending);
}

int nvmlDeviceGetFieldValues(Device d, int count, void *given) {
    struct { unsigned id, scope; u64 time, latency; unsigned type, status; u64 value; } *field = given;
    for (; count--; field++) {
        const char *name = field->id == 230 ? "recovery_action" : field->id == 226 ? "reset_required" : "?";
        field->type = 1;
        field->status = wide(d, name, &field->value);
    }
    return OK;
}

typedef struct { char cluster[16]; unsigned status, clique; unsigned char state; } Fabric;

int nvmlDeviceGetGpuFabricInfo(Device d, Fabric *out) {
    unsigned state;
    int error = number(d, "fabric_state", &state);
    number(d, "fabric_status", &out->status);
    out->state = state;
    return error;
}

int nvmlDeviceGetGpuFabricInfoV(Device d, unsigned *versioned) {
    return setting("old_symbols") ? NO_FUNCTION : nvmlDeviceGetGpuFabricInfo(d, (Fabric *)(versioned + 1));
}

/* "xids" lists every Xid that a GPU has had. As with the real driver, a listener gets only those
 * that come after it has registered. */
static struct { int listening, seen; } listeners[100];

static int xid_at(Device d, int position) {
    const char *list;
    long xid = 0;
    if (field(d, "xids", &list)) return 0;
    for (; position >= 0; position--) xid = *list == '\n' ? 0 : strtol(list, (char **)&list, 10);
    return xid;
}

int nvmlEventSetCreate(void **set) { *set = listeners; return OK; }

int nvmlDeviceRegisterEvents(Device d, u64 types, void *set) {
    const char *list;
    int error = field(d, "xids", &list);
    listeners[d].listening = !error && types & 8;
    while (xid_at(d, listeners[d].seen)) listeners[d].seen++;
    return error;
}

int nvmlEventSetWait_v2(void *set, u64 event[3], unsigned timeout_ms) {
    for (Device d = 1; d < 100; d++) {
        if (!listeners[d].listening || !(event[2] = xid_at(d, listeners[d].seen))) continue;
        listeners[d].seen++;
        event[0] = d, event[1] = 8;
        return OK;
    }
    return TIMEOUT;
}

/* "active" is the pid of the one process that runs kernels. */
int nvmlDeviceGetProcessUtilization(Device d, unsigned *sample, unsigned *count, u64 since) {
    unsigned pid;
    int error = number(d, "active", &pid);
    *count = 1;
    if (error || !sample) return error ? error : TOO_SMALL;
    sample[0] = pid, sample[4] = 80;
    return OK;
}

int nvmlGpmQueryDeviceSupport(Device d, unsigned out[2]) { out[1] = !number(d, "sm_activity", &out[1]); return OK; }
int nvmlGpmSampleAlloc(unsigned **sample) { *sample = calloc(1, sizeof **sample); return OK; }
int nvmlGpmSampleGet(Device d, unsigned *sample) { return number(d, "sm_activity", sample); }

int nvmlGpmMetricsGet(void *given) {
    struct { unsigned version, count, *first, *second, id, status; double value; } *request = given;
    request->value = *request->second;
    return request->id == 2 && request->first != request->second ? OK : NOT_SUPPORTED;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device d, unsigned index, Device *out) {
    unsigned instance;
    return number(*out = d + 100 * (index + 1), "instance", &instance) ? NOT_FOUND : OK;
}

/* Version 1 counts the driver's reserve as used; version 2 does not. */
int nvmlDeviceGetMemoryInfo(Device d, u64 out[3]) {
    u64 reserved = 0;
    int error = wide(d, "total", &out[0]);
    wide(d, "used", &out[2]);
    wide(d, "reserved", &reserved);
    out[2] += reserved;
    return error;
}

int nvmlDeviceGetMemoryInfo_v2(Device d, u64 out[5]) {
    if (setting("old_symbols")) return NO_FUNCTION;
    wide(d, "reserved", &out[2]);
    wide(d, "used", &out[4]);
    return wide(d, "total", &out[1]);
}

/* A list is "pid:bytes:instance" words. */
static int processes(Device d, const char *list, int version, unsigned *count, char *out) {
    struct { unsigned pid; u64 bytes; unsigned gpu_instance, compute_instance; } record = {0};
    size_t stride = version == 3 && setting("wide_records") ? 32 : sizeof record;
    const char *value;
    if (version == 1) stride = 16;
    if (version == 3 && setting("old_symbols")) return NO_FUNCTION;
    if (version > 1 && setting("unversioned_lists")) return NO_FUNCTION;
    int error = field(d, list, &value);
    if (error) return error;
    unsigned room = *count;
    for (*count = 0; *value != '\n'; ++*count) {
        record.pid = strtoul(value, (char **)&value, 10);
        record.bytes = strtoull(value + 1, (char **)&value, 10);
        record.gpu_instance = strtoul(value + 1, (char **)&value, 10);
        if (*count < room) memcpy(out + *count * stride, &record, version == 1 ? stride : sizeof record);
    }
    return *count > room ? TOO_SMALL : OK;
}

#define LIST(Kind, list, version) \
    int nvmlDeviceGet##Kind##RunningProcesses_v##version(Device d, unsigned *count, char *out) { \
        return processes(d, list, version, count, out); \
    }
LIST(Compute, "compute", 2) LIST(Graphics, "graphics", 2) LIST(MPSCompute, "mps", 2)
LIST(Compute, "compute", 3) LIST(Graphics, "graphics", 3) LIST(MPSCompute, "mps", 3)
int nvmlDeviceGetComputeRunningProcesses(Device d, unsigned *count, char *out) { return processes(d, "compute", 1, count, out); }
int nvmlDeviceGetGraphicsRunningProcesses(Device d, unsigned *count, char *out) { return processes(d, "graphics", 1, count, out); }
