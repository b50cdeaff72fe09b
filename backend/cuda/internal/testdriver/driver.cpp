// The part of the driver API that the back end uses.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <fstream>
#include <utility>

#include "testdriver.h"

std::mutex driver_lock;
thread_local CUctx_st *current;
CUresult sticky;
std::set<CUstream> streams;

struct CUmod_st {
  std::string ptx;
};

struct CUevent_st {
  bool timing, blocking;
  CUstream stream = nullptr;
  long position = 0; // of its latest record in the stream
  std::chrono::steady_clock::time_point reached = {};
};

namespace {

std::vector<CUctx_st> devices;
Ranges registered; // for every context

constexpr size_t PAGE = 4096, ALIGNMENT = 256;
constexpr uint16_t NAN_BITS = 0x7ff9; // repeated, it is NaN in every floating type
size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

std::string text_setting(const char *name) {
  const char *text = getenv(name);
  return text ? text : "";
}

size_t capacity() { return setting("TESTGPU_MEMORY", 16l << 30); }

void trace(const std::string &what) {
  if (!current->trace.empty()) std::ofstream(current->trace, std::ios::app) << what << '\n';
}

// allocate returns NaNs that end at a guard page, or 0.
uintptr_t allocate(Ranges &ranges, size_t size) {
  size_t mapped = round_up(size, PAGE);
  void *start = mmap(nullptr, mapped + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return 0;
  std::fill_n(static_cast<uint16_t *>(start), mapped / 2, NAN_BITS);
  mprotect(static_cast<char *>(start) + mapped, PAGE, PROT_NONE);
  uintptr_t address = uintptr_t(start) + mapped - round_up(size, ALIGNMENT);
  ranges[address] = size;
  return address;
}

void release(Ranges &ranges, uintptr_t address) {
  munmap(reinterpret_cast<void *>(address / PAGE * PAGE), round_up(ranges[address], PAGE) + PAGE);
  ranges.erase(address);
}

// untouched reports whether the bytes that share pages with an allocation are as they were made.
bool untouched(uintptr_t address, size_t size) {
  auto same = [](uintptr_t from, uintptr_t to) {
    while (from < to && *reinterpret_cast<uint8_t *>(from) == uint8_t(NAN_BITS >> from % 2 * 8)) from++;
    return from == to;
  };
  return same(address / PAGE * PAGE, address) && same(address + size, round_up(address + size, PAGE));
}

// unused reports whether no queued work names an allocation.
bool unused(uintptr_t address, size_t size) {
  for (CUstream stream : streams) {
    for (const Work &work : stream->pending) {
      if (std::any_of(work.addresses.begin(), work.addresses.end(), [=](uintptr_t a) { return a - address < size; })) return false;
    }
  }
  return true;
}

bool is_pinned(const void *start, size_t size) {
  return inside(current->pinned, uintptr_t(start), size) || inside(registered, uintptr_t(start), size);
}

void add(CUstream stream, Work work) {
  stream->pending.push_back(std::move(work));
  stream->added++, stream->polled = false;
}

long finished(CUstream stream) { return stream->added - long(stream->pending.size()); }

CUresult run_until(CUstream stream, long position) {
  trace("wait");
  for (; finished(stream) < position && !sticky; stream->pending.pop_front()) stream->pending.front().run();
  return sticky;
}

template <class T> CUresult keep(T **out, T *handle) {
  current->handles.insert(*out = handle);
  return CUDA_SUCCESS;
}

template <class T> CUresult destroy(T *handle) {
  if (!current->handles.erase(handle)) return CUDA_ERROR_INVALID_HANDLE;
  delete handle;
  return CUDA_SUCCESS;
}

} // namespace

long setting(const char *name, long otherwise) {
  std::string text = text_setting(name);
  return text.empty() ? otherwise : std::stol(text);
}

bool inside(const Ranges &ranges, uintptr_t start, size_t size) {
  auto after = ranges.upper_bound(start);
  return after != ranges.begin() && start + size <= std::prev(after)->first + std::prev(after)->second;
}

void launch(CUstream stream, const std::string &name, Work work) {
  trace(name);
  if (stream->priority < 0) trace("urgent");
  CUctx_st *context = current;
  bool counted = context->launches >= 0 && ++context->launches == context->fail_at;
  if (counted || access(context->fail_file.c_str(), F_OK) == 0) {
    add(stream, {[] { sticky = CUDA_ERROR_ILLEGAL_ADDRESS; }});
  } else if (name != text_setting("TESTGPU_WRONG")) {
    add(stream, std::move(work));
  }
}

#define REQUIRE(condition) \
  if (!(condition)) return CUDA_ERROR_INVALID_VALUE
#define FOR_DEVICE(device)           \
  std::lock_guard lock(driver_lock); \
  if (size_t(device) >= devices.size()) return CUDA_ERROR_INVALID_DEVICE
#define IN_CONTEXT                                                          \
  std::lock_guard lock(driver_lock);                                        \
  if (!current || !current->references) return CUDA_ERROR_INVALID_CONTEXT; \
  if (sticky) return sticky
#define OWNED(handle) \
  if (!current->handles.count(handle)) return CUDA_ERROR_INVALID_HANDLE

CUresult cuInit(unsigned) {
  std::lock_guard lock(driver_lock);
  if (devices.empty()) devices.resize(setting("TESTGPU_DEVICES", 1));
  return devices.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { return *version = 13000, CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { return *count = devices.size(), CUDA_SUCCESS; }

CUresult cuGetErrorString(CUresult status, const char **text) {
  *text = status == CUDA_ERROR_NO_DEVICE ? "no CUDA-capable device is detected" : "refused by the test driver";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  FOR_DEVICE(ordinal);
  return *device = ordinal, CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  FOR_DEVICE(device);
  snprintf(name, size, "TEST DRIVER on the CPU, not a GPU");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
  FOR_DEVICE(device);
  return *bytes = capacity(), CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  FOR_DEVICE(device);
  long capability = setting("TESTGPU_CAPABILITY", 90);
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = capability / 10; break;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = capability % 10; break;
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 2; break;
  case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
  case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: *value = setting("TESTGPU_CLOCK_KHZ", 1000000); break;
  case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: *value = 256; break;
  case CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO: *value = setting("TESTGPU_DOUBLE", 2); break;
  default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *out, CUdevice device) {
  FOR_DEVICE(device);
  CUctx_st &context = devices[device];
  if (context.references++ == 0) {
    context.capacity = capacity();
    context.fail_at = setting("TESTGPU_FAIL_AT", 0);
    context.fail_file = text_setting("TESTGPU_FAIL_FILE");
    context.trace = text_setting("TESTGPU_TRACE");
  }
  return *out = &context, CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  FOR_DEVICE(device);
  CUctx_st &context = devices[device];
  REQUIRE(context.references > 0);
  if (--context.references > 0) return CUDA_SUCCESS;
  bool leaks = !context.memory.empty() || !context.pinned.empty() || !context.handles.empty();
  for (Ranges *ranges : {&context.memory, &context.pinned}) {
    while (!ranges->empty()) release(*ranges, ranges->begin()->first);
  }
  for (void *handle : context.handles) streams.erase(static_cast<CUstream>(handle));
  context = {};
  // A real process never recovers, but the next test must.
  if (std::none_of(devices.begin(), devices.end(), [](const CUctx_st &d) { return d.references; })) sticky = CUDA_SUCCESS, registered.clear();
  return leaks ? CUDA_ERROR_ILLEGAL_STATE : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { return current = context, CUDA_SUCCESS; }

CUresult cuMemGetInfo(size_t *free, size_t *total) {
  IN_CONTEXT;
  *free = current->capacity - current->allocated, *total = current->capacity;
  current->launches = 0;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t size) {
  IN_CONTEXT;
  REQUIRE(size > 0);
  trace("allocate");
  if (current->allocated + size > current->capacity || !(*address = allocate(current->memory, size))) return CUDA_ERROR_OUT_OF_MEMORY;
  current->allocated += size;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  IN_CONTEXT;
  REQUIRE(current->memory.count(address));
  REQUIRE(unused(address, current->memory[address]) && untouched(address, current->memory[address]));
  trace("free");
  current->allocated -= current->memory[address];
  release(current->memory, address);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **address, size_t size, unsigned) {
  IN_CONTEXT;
  trace("pin");
  *address = reinterpret_cast<void *>(allocate(current->pinned, size));
  return *address ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFreeHost(void *address) {
  IN_CONTEXT;
  REQUIRE(current->pinned.count(uintptr_t(address)));
  REQUIRE(unused(uintptr_t(address), current->pinned[uintptr_t(address)]));
  release(current->pinned, uintptr_t(address));
  return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags) {
  IN_CONTEXT;
  REQUIRE(flags == CU_MEMHOSTREGISTER_PORTABLE);
  trace("register");
  if (setting("TESTGPU_NO_REGISTER", 0)) return CUDA_ERROR_NOT_SUPPORTED;
  return registered.emplace(uintptr_t(start), size).second ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

CUresult cuMemHostUnregister(void *start) {
  IN_CONTEXT;
  trace("unregister");
  if (!registered.count(uintptr_t(start))) return CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
  REQUIRE(unused(uintptr_t(start), registered[uintptr_t(start)]));
  return registered.erase(uintptr_t(start)), CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
  IN_CONTEXT;
  OWNED(stream);
  REQUIRE(inside(current->memory, to, size) && is_pinned(from, size));
  trace("upload");
  add(stream, {[=] { memcpy(reinterpret_cast<void *>(to), from, size); }, {to, uintptr_t(from)}});
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
  IN_CONTEXT;
  OWNED(stream);
  REQUIRE(inside(current->memory, from, size) && is_pinned(to, size));
  trace("download");
  // A real copy might start at once, so what it will overwrite is spoilt if nothing comes before it.
  if (stream->pending.empty()) memset(to, 0xf9, size);
  add(stream, {[=] { memcpy(to, reinterpret_cast<void *>(from), size); }, {uintptr_t(to), from}});
  return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream) {
  IN_CONTEXT;
  OWNED(stream);
  REQUIRE(inside(current->memory, to, size));
  add(stream, {[=] { memset(reinterpret_cast<void *>(to), byte, size); }, {to}});
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  IN_CONTEXT;
  return *least = 0, *greatest = -5, CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  IN_CONTEXT;
  REQUIRE(flags == CU_STREAM_NON_BLOCKING);
  keep(stream, new CUstream_st{{}, 0, priority});
  return streams.insert(*stream), CUDA_SUCCESS;
}

// The first poll never finds queued work done. There is no cuStreamSynchronize, which spins.
CUresult cuStreamQuery(CUstream stream) {
  IN_CONTEXT;
  OWNED(stream);
  if (stream->pending.empty()) return CUDA_SUCCESS;
  if (!std::exchange(stream->polled, true) || setting("TESTGPU_BUSY", 0)) return CUDA_ERROR_NOT_READY;
  return run_until(stream, stream->added);
}

CUresult cuStreamDestroy(CUstream stream) {
  IN_CONTEXT;
  OWNED(stream);
  REQUIRE(stream->pending.empty());
  streams.erase(stream);
  return destroy(stream);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
  IN_CONTEXT;
  return keep(event, new CUevent_st{!(flags & CU_EVENT_DISABLE_TIMING), bool(flags & CU_EVENT_BLOCKING_SYNC)});
}

CUresult cuEventDestroy(CUevent event) {
  IN_CONTEXT;
  return destroy(event);
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  IN_CONTEXT;
  OWNED(event);
  OWNED(stream);
  add(stream, {[=] { event->reached = std::chrono::steady_clock::now(); }});
  event->stream = stream, event->position = stream->added;
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  IN_CONTEXT;
  OWNED(event);
  REQUIRE(event->stream && event->blocking);
  trace("sleep");
  return run_until(event->stream, event->position);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  IN_CONTEXT;
  for (CUevent event : {start, end}) {
    OWNED(event);
    if (!event->timing || !event->stream) return CUDA_ERROR_INVALID_HANDLE;
    if (finished(event->stream) < event->position) return CUDA_ERROR_NOT_READY;
  }
  *milliseconds = std::chrono::duration<float, std::milli>(end->reached - start->reached).count();
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *ptx) {
  IN_CONTEXT;
  return keep(module, new CUmod_st{static_cast<const char *>(ptx)});
}

CUresult cuModuleUnload(CUmodule module) {
  IN_CONTEXT;
  return destroy(module);
}

// A kernel must be in the PTX too, with a parameter of the same size.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
  IN_CONTEXT;
  OWNED(module);
  auto found = kernels().find(name);
  if (found == kernels().end()) return CUDA_ERROR_NOT_FOUND;
  std::string parameter = " " + found->first + "_param_0[" + std::to_string(found->second.args_size) + "]\n)";
  if (module->ptx.find(parameter) == std::string::npos) return CUDA_ERROR_NOT_FOUND;
  return *function = &found->second, CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads, unsigned block_y,
                        unsigned block_z, unsigned shared, CUstream stream, void **parameters, void **extra) {
  IN_CONTEXT;
  OWNED(stream);
  REQUIRE(function && blocks > 0 && blocks < 1u << 31 && threads == KERNEL_THREADS);
  REQUIRE(grid_y == 1 && grid_z == 1 && block_y == 1 && block_z == 1 && shared == 0 && !parameters && extra);
  REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[4] == CU_LAUNCH_PARAM_END);
  REQUIRE(*static_cast<size_t *>(extra[3]) == function->args_size);
  auto *words = static_cast<const uint64_t *>(extra[1]);
  std::vector<uint64_t> args(words, words + function->args_size / 8);
  launch(stream, function->name, {[=] { run_grid(*function, blocks, args.data()); }, args});
  return CUDA_SUCCESS;
}
