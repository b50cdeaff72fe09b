//go:build cuda

package driver

/*
#include <cuda.h>
#include <dlfcn.h>
#include <stdlib.h>

// The part of cublas_api.h that is used. It is the same in versions 12 and 13.
enum { STATUS_ALLOC_FAILED = 3, GEMM_DEFAULT = -1, MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16 };
enum { R_32F = 0, R_64F = 1, R_16F = 2, C_32F = 4, C_64F = 5, R_16BF = 14 };
enum { COMPUTE_32F = 68, COMPUTE_32F_PEDANTIC = 69, COMPUTE_64F = 70, COMPUTE_64F_PEDANTIC = 71, COMPUTE_32F_FAST_TF32 = 77 };

typedef struct {
	int (*create)(void **);
	int (*destroy)(void *);
	int (*get_property)(int, int *);
	int (*set_stream)(void *, CUstream);
	int (*set_math_mode)(void *, int);
	const char *(*status_string)(int);
	int (*gemm)(void *, int, int, int64_t, int64_t, int64_t, const void *, CUdeviceptr, int, int64_t,
		CUdeviceptr, int, int64_t, const void *, CUdeviceptr, int, int64_t, int, int);
	int (*gemm_batch)(void *, int, int, int64_t, int64_t, int64_t, const void *, CUdeviceptr, int, int64_t, long long,
		CUdeviceptr, int, int64_t, long long, const void *, CUdeviceptr, int, int64_t, long long, int64_t, int, int);
} blas;

// load_blas returns the dynamic linker's complaint, if it has one.
static const char *load_blas(blas *b, const char *path) {
	void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	int whole = library &&
		(b->create = dlsym(library, "cublasCreate_v2")) &&
		(b->destroy = dlsym(library, "cublasDestroy_v2")) &&
		(b->get_property = dlsym(library, "cublasGetProperty")) &&
		(b->set_stream = dlsym(library, "cublasSetStream_v2")) &&
		(b->set_math_mode = dlsym(library, "cublasSetMathMode")) &&
		(b->status_string = dlsym(library, "cublasGetStatusString")) &&
		(b->gemm = dlsym(library, "cublasGemmEx_64")) &&
		(b->gemm_batch = dlsym(library, "cublasGemmStridedBatchedEx_64"));
	return whole ? NULL : dlerror();
}

static int open_handle(blas *b, void **handle, CUstream stream) {
	void *made;
	int status = b->create(&made);
	if (status) return status;
	*handle = made;
	status = b->set_stream(made, stream);
	return status ? status : b->set_math_mode(made, MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
}

static int get_property(blas *b, int which, int *value) { return b->get_property(which, value); }
static int set_stream(blas *b, void *handle, CUstream stream) { return b->set_stream(handle, stream); }
static int close_handle(blas *b, void *handle) { return b->destroy(handle); }
static const char *status_string(blas *b, int status) { return b->status_string(status); }

typedef struct {
	CUdeviceptr at;
	int type, transposed;
	int64_t leading, next;
} matrix;

static int gemm(blas *lib, void *handle, int compute, int64_t count, int64_t m, int64_t n, int64_t k,
		double alpha, matrix a, matrix b, double beta, matrix c) {
	// A complex product reads each factor's imaginary part too.
	_Alignas(16) double wide[] = {alpha, 0, beta, 0};
	_Alignas(8) float narrow[] = {alpha, 0, beta, 0};
	int doubles = a.type == R_64F || a.type == C_64F;
	const void *al = doubles ? (void *)wide : (void *)narrow;
	const void *be = doubles ? (void *)(wide + 2) : (void *)(narrow + 2);
	if (count == 1)
		return lib->gemm(handle, a.transposed, b.transposed, m, n, k, al, a.at, a.type, a.leading,
			b.at, b.type, b.leading, be, c.at, c.type, c.leading, compute, GEMM_DEFAULT);
	return lib->gemm_batch(handle, a.transposed, b.transposed, m, n, k, al, a.at, a.type, a.leading, a.next,
		b.at, b.type, b.leading, b.next, be, c.at, c.type, c.leading, c.next, count, compute, GEMM_DEFAULT);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unsafe"

	"gorgonia.org/cu"

	"github.com/linalgd/linalgd/tensor"
)

// BLAS is the cuBLAS library. It stays loaded until the process ends.
type BLAS struct {
	Version   Version
	functions *C.blas
}

// Version is a major, a minor and a patch number.
type Version [3]int

func (v Version) String() string { return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]) }

// LoadBLAS loads the library at path or, if that is empty, version 13 or 12.
func (g *GPU) LoadBLAS(path string) (*BLAS, error) {
	paths := []string{path}
	if path == "" {
		paths = []string{"libcublas.so.13", "libcublas.so.12"}
		if cu.Version() < 13000 || g.Major == 7 && g.Minor < 5 { // version 13 would load, and then refuse to start
			paths = paths[1:]
		}
	}
	runtime.LockOSThread() // dlerror's text belongs to the thread
	defer runtime.UnlockOSThread()
	var complaints []string
	for _, path := range paths {
		b, name := &BLAS{functions: new(C.blas)}, C.CString(path)
		complaint := C.load_blas(b.functions, name)
		C.free(unsafe.Pointer(name))
		if complaint == nil {
			return b, b.readVersion()
		}
		complaints = append(complaints, C.GoString(complaint))
	}
	return nil, fmt.Errorf("cuBLAS did not load: %s", strings.Join(complaints, "; "))
}

func (b *BLAS) readVersion() error {
	for i := range b.Version {
		var value C.int
		if err := b.result(C.get_property(b.functions, C.int(i), &value)); err != nil {
			return failed("reading cuBLAS's version", err)
		}
		b.Version[i] = int(value)
	}
	return nil
}

func (b *BLAS) result(status C.int) error {
	switch status {
	case 0:
		return nil
	case C.STATUS_ALLOC_FAILED:
		return cu.OutOfMemory
	}
	return errors.New(C.GoString(C.status_string(b.functions, status)))
}

func (s *Stream) openBLAS() error {
	handle := new(unsafe.Pointer)
	status := C.open_handle(s.blas.functions, handle, s.stream)
	s.handle = *handle
	return failed("starting cuBLAS", s.blas.result(status))
}

func (s *Stream) moveBLAS(to C.CUstream) error {
	err := s.blas.result(C.set_stream(s.blas.functions, s.handle, to))
	if err == nil {
		s.stream = to
	}
	return err
}

func (s *Stream) closeBLAS() error {
	if s.handle == nil {
		return nil
	}
	return s.blas.result(C.close_handle(s.blas.functions, s.handle))
}

// Matrix is one operand of each product in a [Gemm].
type Matrix struct {
	At          Ptr
	DType       tensor.DType
	ColumnMajor bool
	Leading     int // elements between rows or, if ColumnMajor, columns
	Next        int // elements to the same operand of the next product; above 0
}

// Gemm is Count products C = Alpha·A·B + Beta·C, where A is M×K, B is K×N and C
// is row-major. No size is 0. C is not read if Beta is 0. All three have one type,
// except that C may be float32 where A and B have 16 bits.
type Gemm struct {
	TF32           bool
	Count, M, N, K int
	Alpha, Beta    float64
	A, B, C        Matrix
}

// MaxBatch is the largest Count. It stays under 65,535, the most blocks along the
// axis of the grid that cuBLAS's kernels use for a batch.
const MaxBatch = 63 << 10

var blasTypes = [...]C.int{
	tensor.Float16: C.R_16F, tensor.BFloat16: C.R_16BF, tensor.Float32: C.R_32F, tensor.Float64: C.R_64F,
	tensor.Complex64: C.C_32F, tensor.Complex128: C.C_64F,
}

// Gemm multiplies. The 16-bit types accumulate in float32. The complex types are
// pedantic, which rules out Gauss's method: it loses a part much smaller than the other.
func (s *Stream) Gemm(g Gemm) {
	compute := C.int(C.COMPUTE_32F)
	switch {
	case g.A.DType == tensor.Complex64:
		compute = C.COMPUTE_32F_PEDANTIC
	case g.A.DType == tensor.Complex128:
		compute = C.COMPUTE_64F_PEDANTIC
	case g.A.DType == tensor.Float64:
		compute = C.COMPUTE_64F
	case g.TF32:
		compute = C.COMPUTE_32F_FAST_TF32
	}
	// cuBLAS is column-major, so it is asked for Cᵀ = Bᵀ·Aᵀ, and a row-major
	// operand is already the transpose that it needs.
	s.do("multiplying", func() error {
		return s.blas.result(C.gemm(s.blas.functions, s.handle, compute,
			C.int64_t(g.Count), C.int64_t(g.N), C.int64_t(g.M), C.int64_t(g.K),
			C.double(g.Alpha), g.B.raw(), g.A.raw(), C.double(g.Beta), g.C.raw()))
	})
}

func (m Matrix) raw() C.matrix {
	raw := C.matrix{at: C.CUdeviceptr(m.At), _type: blasTypes[m.DType], leading: C.int64_t(m.Leading), next: C.int64_t(m.Next)}
	if m.ColumnMajor {
		raw.transposed = 1
	}
	return raw
}
