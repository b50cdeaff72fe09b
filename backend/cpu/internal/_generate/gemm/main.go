// Gemm generates the kernels of package gemm. Each is documented there by
// the portable function that it equals. Strides are in bytes.
package main

import (
	"flag"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

const (
	vectorBytes = 32 // in the kernels that only AVX2 has
	lineBytes   = 64
)

// float is an element type and its instructions.
type float struct {
	vectors
	suffix, name string
	size         int

	broadcast          func(from, to Op)
	add, mul, fma, max func(...Op)
	addScalar, cmp     func(...Op)
	hadd               func(a, b, c Op)
	move, moveScalar   func(...Op)
	signs              func(from, to Op)
}

var floats = []float{
	{
		suffix: "F32", name: "float32", size: 4,
		broadcast: func(from, to Op) { VBROADCASTSS(from, to) },
		add:       VADDPS, mul: VMULPS, fma: VFMADD231PS, max: VMAXPS, addScalar: VADDSS, cmp: VCMPPS,
		hadd: VHADDPS, move: VMOVAPS, moveScalar: VMOVSS, signs: VMOVMSKPS,
	},
	{
		suffix: "F64", name: "float64", size: 8,
		broadcast: func(from, to Op) { VBROADCASTSD(from, to) },
		add:       VADDPD, mul: VMULPD, fma: VFMADD231PD, max: VMAXPD, addScalar: VADDSD, cmp: VCMPPD,
		hadd: VHADDPD, move: VMOVAPD, moveScalar: VMOVSD, signs: VMOVMSKPD,
	},
}

func (f float) lanes() int { return f.bytes / f.size }

func main() {
	wide := flag.Bool("avx512", false, "emit the AVX-512 kernels, and not the AVX2 ones")
	flag.Parse()
	ConstraintExpr("amd64,!noasm")
	if *wide {
		emitAVX512()
	} else {
		emitAVX2()
	}
	Generate()
}

func emitAVX2() {
	for _, f := range floats {
		f.vectors = avx2
		f.multiply()
		f.stream()
		f.packing()
		f.dot()
		f.axpy()
		f.transpose()
		f.markHits()
		f.argmax()
	}
	pack()
	halves()
}

func emitAVX512() {
	for _, f := range floats {
		f.vectors = avx512
		f.multiply()
		f.stream()
		f.packing()
		f.argmax()
	}
}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

// arg returns the stack slot of an argument, which a kernel may also write.
func arg(name string) Mem {
	basic, err := Param(name).Resolve()
	if err != nil {
		panic(err)
	}
	return basic.Addr
}

func load(name string) Register { return Load(Param(name), GP64()) }

func clone(r Op) Register {
	c := GP64()
	MOVQ(r, c)
	return c
}

// repeat emits body as a loop that counts count down to 0, from at least 1.
func repeat(label string, count Op, body func()) {
	Label(label)
	body()
	DECQ(count)
	JNZ(LabelRef(label))
}

// while emits body as a loop that runs as long as step can be taken from left.
func while(label string, left Op, step int, body func()) {
	CMPQ(left, U32(step))
	JL(LabelRef(label + "_end"))
	Label(label)
	body()
	SUBQ(U32(step), left)
	CMPQ(left, U32(step))
	JGE(LabelRef(label))
	Label(label + "_end")
}

// unless emits body to be jumped over by skip.
func unless(label string, skip func(Op), body func()) {
	skip(LabelRef(label))
	body()
	Label(label)
}
