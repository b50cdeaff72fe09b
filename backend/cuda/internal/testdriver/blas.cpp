// The part of cuBLAS that the back end uses: column-major products.
#include <algorithm>
#include <complex>
#include <cstring>
#include <vector>

#include "testdriver.h"

namespace {

enum Status { SUCCESS = 0, NOT_INITIALIZED = 1, INVALID_VALUE = 7, EXECUTION_FAILED = 13, NOT_SUPPORTED = 15 };
enum Type { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_16BF = 14 };
enum Compute { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC = 69, COMPUTE_64F = 70, COMPUTE_64F_PEDANTIC = 71, COMPUTE_32F_FAST_TF32 = 77 };
constexpr int GEMM_DEFAULT = -1, DISALLOW_REDUCED_PRECISION_REDUCTION = 16, MAX_BATCH = 65535;

long version() { return setting("TESTGPU_CUBLAS", 120902); }

struct Handle {
  CUstream stream = nullptr;
  int math_mode = 0;
};

// keep_bits rounds a float, to nearest even, until only its top bits are left.
float keep_bits(float x, int bits) {
  uint32_t word, unit = 1u << (32 - bits);
  memcpy(&word, &x, 4);
  word = (x != x ? 0x7fc00000 : word + unit / 2 - 1 + (word / unit & 1)) & -unit;
  memcpy(&x, &word, 4);
  return x;
}

struct BFloat {
  uint16_t bits;
  explicit BFloat(float x) {
    x = keep_bits(x, 16);
    memcpy(&bits, reinterpret_cast<char *>(&x) + 2, 2);
  }
  operator float() const {
    float x = 0;
    memcpy(reinterpret_cast<char *>(&x) + 2, &bits, 2);
    return x;
  }
};

struct Matrix {
  uintptr_t start;
  int64_t rows, columns; // after any transpose
  int transposed;
  int64_t leading, next;

  int64_t extent() const { return transposed ? (rows - 1) * leading + columns : (columns - 1) * leading + rows; }

  bool valid(size_t size, int64_t count) const {
    if ((transposed != 0 && transposed != 1) || leading < (transposed ? columns : rows) || (count > 1 && next <= 0) || start % size) return false;
    for (int64_t i = 0; i < count; i++) {
      if (!inside(current->memory, start + i * next * size, extent() * size)) return false;
    }
    return true;
  }

  template <class T> T &at(int64_t product, int64_t row, int64_t column) const {
    return reinterpret_cast<T *>(start)[product * next + (transposed ? row * leading + column : column * leading + row)];
  }
};

// times is one term. A rough complex one takes three real products, by Gauss's method.
template <class R> R times(R x, R y, bool) { return x * y; }
template <class R> std::complex<R> times(std::complex<R> x, std::complex<R> y, bool rough) {
  R reals = x.real() * y.real(), imaginaries = x.imag() * y.imag();
  return rough ? std::complex<R>(reals - imaginaries, (x.real() + x.imag()) * (y.real() + y.imag()) - reals - imaginaries) : x * y;
}

// multiply takes a panel of A's rows at a time, packed so that the inner loop is vectorised.
template <class T, class Sum, class Out> void multiply(Matrix a, Matrix b, Matrix c, int64_t product, Sum alpha, Sum beta, bool rough) {
  static bool backwards; // the real order of a sum depends on alignment, sizes and the batch
  backwards = !backwards;
  constexpr int PANEL = 256 / sizeof(Sum);
  const int64_t k = a.columns;
  auto input = [&](const Matrix &m, int64_t row, int64_t column) {
    Sum x = m.at<T>(product, row, column);
    if constexpr (std::is_same_v<Sum, float>) return rough ? keep_bits(x, 19) : x;
    else return x;
  };
  std::vector<Sum> panel(PANEL * k), right(k * c.columns);
  for (int64_t i = 0; i < k * c.columns; i++) right[i] = input(b, i % k, i / k);
  for (int64_t first = 0; first < c.rows; first += PANEL) {
    int rows = std::min<int64_t>(PANEL, c.rows - first);
    for (int i = 0; i < rows; i++) {
      for (int64_t l = 0; l < k; l++) panel[l * PANEL + i] = input(a, first + i, l);
    }
    for (int64_t j = 0; j < c.columns; j++) {
      Sum sums[PANEL] = {};
      for (int64_t term = 0; term < k; term++) {
        const int64_t l = backwards ? k - 1 - term : term;
        for (int i = 0; i < PANEL; i++) sums[i] += times(panel[l * PANEL + i], right[j * k + l], rough);
      }
      for (int i = 0; i < rows; i++) {
        Out &out = c.at<Out>(product, first + i, j), rounded = Out(alpha * sums[i]);
        out = beta == Sum(0) ? rounded : Out(Sum(rounded) + beta * Sum(out));
      }
    }
  }
}

bool multiplying_beside(CUstream own) {
  return std::any_of(streams.begin(), streams.end(), [=](CUstream other) {
    return other != own && std::any_of(other->pending.begin(), other->pending.end(), [](const Work &work) { return work.product; });
  });
}

template <class T, class Sum, class Out = T>
Status add_products(Handle *handle, const char *name, Matrix a, Matrix b, Matrix c, int64_t count, const void *alpha, const void *beta, bool rough) {
  if (!a.valid(sizeof(T), count) || !b.valid(sizeof(T), count) || !c.valid(sizeof(Out), count)) return INVALID_VALUE;
  if ((count > 1 && c.next < c.extent()) || count > MAX_BATCH) return INVALID_VALUE;
  // The real library would take this, and might then sum parts in 16 bits.
  if (handle->math_mode != DISALLOW_REDUCED_PRECISION_REDUCTION) return NOT_SUPPORTED;
  Sum factor = *static_cast<const Sum *>(alpha), c_factor = *static_cast<const Sum *>(beta);
  if (version() == 120804 && setting("TESTGPU_CAPABILITY", 90) / 10 == 10 && multiplying_beside(handle->stream)) factor = 0;
  auto run = [=] {
    for (int64_t i = 0; i < count; i++) multiply<T, Sum, Out>(a, b, c, i, factor, c_factor, rough);
  };
  launch(handle->stream, name, {run, {a.start, b.start, c.start}, true});
  return SUCCESS;
}

#define WITH_HANDLE                  \
  std::lock_guard lock(driver_lock); \
  if (!current || !current->handles.count(handle)) return NOT_INITIALIZED

Status gemm(Handle *handle, const char *name, Matrix a, Matrix b, Matrix c, int64_t count, const void *alpha, const void *beta,
            int type, int b_type, int c_type, int compute, int algorithm) {
  WITH_HANDLE;
  if (sticky) return EXECUTION_FAILED;
  if (!handle->stream || std::min({c.rows, c.columns, a.columns, count}) < 1 || algorithm != GEMM_DEFAULT) return INVALID_VALUE;
  bool ampere = setting("TESTGPU_CAPABILITY", 90) >= 80, tf32 = compute == COMPUTE_32F_FAST_TF32;
  decltype(&add_products<float, float>) add = nullptr;
  if (type == R_64F && compute == COMPUTE_64F) add = add_products<double, double>;
  if (type == R_32F && (compute == COMPUTE_32F || (tf32 && ampere))) add = add_products<float, float>;
  if (type == R_16F && compute == COMPUTE_32F) add = add_products<_Float16, float>;
  if (type == R_16BF && compute == COMPUTE_32F && ampere) add = add_products<BFloat, float>;
  if (type == C_32F && (compute == COMPUTE_32F || compute == COMPUTE_32F_PEDANTIC)) add = add_products<std::complex<float>, std::complex<float>>;
  if (type == C_64F && (compute == COMPUTE_64F || compute == COMPUTE_64F_PEDANTIC)) add = add_products<std::complex<double>, std::complex<double>>;
  if (add && c_type != type) {
    add = nullptr;
    if (type == R_16F && c_type == R_32F) add = add_products<_Float16, float, float>;
    if (type == R_16BF && c_type == R_32F) add = add_products<BFloat, float, float>;
  }
  bool gaussian = (type == C_32F && compute == COMPUTE_32F) || (type == C_64F && compute == COMPUTE_64F);
  return add && b_type == type ? add(handle, name, a, b, c, count, alpha, beta, tf32 || gaussian) : NOT_SUPPORTED;
}

} // namespace

extern "C" {

int cublasCreate_v2(void **handle) {
  std::lock_guard lock(driver_lock);
  if (!current || sticky) return NOT_INITIALIZED;
  current->handles.insert(*handle = new Handle);
  return SUCCESS;
}

int cublasGetProperty(int which, int *value) {
  *value = version() / (which == 0 ? 10000 : which == 1 ? 100 : 1) % 100;
  return SUCCESS;
}

int cublasDestroy_v2(void *handle) {
  WITH_HANDLE;
  current->handles.erase(handle);
  delete static_cast<Handle *>(handle);
  return SUCCESS;
}

int cublasSetStream_v2(void *handle, CUstream stream) {
  WITH_HANDLE;
  static_cast<Handle *>(handle)->stream = stream;
  return current->handles.count(stream) ? SUCCESS : INVALID_VALUE;
}

int cublasSetMathMode(void *handle, int mode) {
  WITH_HANDLE;
  static_cast<Handle *>(handle)->math_mode = mode;
  return SUCCESS;
}

const char *cublasGetStatusString(int status) {
  return status == EXECUTION_FAILED ? "the function failed to launch" : "refused by the test cuBLAS";
}

int cublasGemmEx_64(void *handle, int op_a, int op_b, int64_t m, int64_t n, int64_t k, const void *alpha, uintptr_t a, int a_type,
                    int64_t lda, uintptr_t b, int b_type, int64_t ldb, const void *beta, uintptr_t c, int c_type, int64_t ldc,
                    int compute, int algorithm) {
  return gemm(static_cast<Handle *>(handle), "gemm", {a, m, k, op_a, lda, 0}, {b, k, n, op_b, ldb, 0}, {c, m, n, 0, ldc, 0}, 1, alpha,
              beta, a_type, b_type, c_type, compute, algorithm);
}

int cublasGemmStridedBatchedEx_64(void *handle, int op_a, int op_b, int64_t m, int64_t n, int64_t k, const void *alpha, uintptr_t a,
                                  int a_type, int64_t lda, long long a_next, uintptr_t b, int b_type, int64_t ldb, long long b_next,
                                  const void *beta, uintptr_t c, int c_type, int64_t ldc, long long c_next, int64_t count, int compute,
                                  int algorithm) {
  return gemm(static_cast<Handle *>(handle), "gemm_batch", {a, m, k, op_a, lda, a_next}, {b, k, n, op_b, ldb, b_next},
              {c, m, n, 0, ldc, c_next}, count, alpha, beta, a_type, b_type, c_type, compute, algorithm);
}
}
