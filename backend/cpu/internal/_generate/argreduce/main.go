// Command argreduce generates the AVX2 and AVX-512 kernels of package argreduce. Each
// equals the portable kernel that its comment names.
package main

import (
	"fmt"
	"strings"

	"github.com/linalgd/linalgd/backend/cpu/internal/_generate/lanes"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// key is int32 or int64, and its instructions in one set.
type key struct {
	*instructionSet
	width int
}

func main() {
	build.ConstraintExpr(lanes.Constraint)
	for _, set := range []*instructionSet{avx2, avx512} {
		narrow, wide := key{set, 4}, key{set, 8}
		for _, e := range []element{
			{narrow, "integer", 1}, {narrow, "integer", 2}, {narrow, "integer", 4}, {wide, "integer", 8},
			{narrow, "float", 2}, {narrow, "float", 4}, {wide, "float", 8},
		} {
			e.keys()
			e.columns()
		}
		for _, k := range []key{narrow, wide} {
			k.find()
			k.rows()
		}
	}
	build.Generate()
}

// begin starts a function, in whose signature K is the key's type.
func (k key) begin(name, twin, signature string) {
	name += k.name
	build.TEXT(name, build.NOSPLIT, strings.ReplaceAll(signature, "K", fmt.Sprint("int", 8*k.width)))
	build.Doc(fmt.Sprintf("%s equals [%s].", name, twin))
	build.Pragma("noescape")
}

func byWidth[T any](k key, forInt32, forInt64 T) T {
	if k.width == 4 {
		return forInt32
	}
	return forInt64
}

func (k key) add(ops ...operand.Op)       { byWidth(k, build.VPADDD, build.VPADDQ)(ops...) }
func (k key) sub(ops ...operand.Op)       { byWidth(k, build.VPSUBD, build.VPSUBQ)(ops...) }
func (k key) broadcast(ops ...operand.Op) { byWidth(k, build.VPBROADCASTD, build.VPBROADCASTQ)(ops...) }
func (k key) move(from, to operand.Op)    { byWidth(k, build.MOVL, build.MOVQ)(from, to) }

// greater returns the mask of the lanes in which a is greater than b.
func (k key) greater(a, b operand.Op) reg.Register {
	mask := k.mask()
	byWidth(k, build.VPCMPGTD, build.VPCMPGTQ)(b, a, mask)
	return mask
}

func (k key) equal(a, b operand.Op) reg.Register {
	mask := k.mask()
	byWidth(k, build.VPCMPEQD, build.VPCMPEQQ)(b, a, mask)
	return mask
}

func (k key) lanes() int               { return k.bytes / k.width }
func (k key) least() reg.VecVirtual    { return k.constant(1 << (8*k.width - 1)) }
func (k key) greatest() reg.VecVirtual { return k.constant(1<<(8*k.width-1) - 1) }

func (k key) constant(bits uint64) reg.VecVirtual {
	v := k.vector()
	k.broadcast(lanes.Bits(k.width, bits), v)
	return v
}

func (k key) load(from operand.Mem) reg.VecVirtual {
	v := k.vector()
	build.VMOVUPS(from, v)
	return v
}

// at returns the memory of base[i+offset].
func (k key) at(base, i reg.Register, offset int) operand.Mem {
	return operand.Mem{Base: base, Index: i, Scale: uint8(k.width), Disp: offset * k.width}
}

// fill returns a vector filled with a parameter.
func (k key) fill(param string) reg.VecVirtual {
	address, _ := build.Param(param).Resolve()
	x := build.GP64()
	k.move(address.Addr, k.sized(x))
	return k.spread(x)
}

// spread returns a vector filled with the key in a general register.
func (k key) spread(x reg.Register) reg.VecVirtual {
	v := k.vector()
	build.VMOVQ(x, v.AsX())
	k.broadcast(v.AsX(), v)
	return v
}

// sized returns the part of a register that holds a key.
func (k key) sized(r reg.GPVirtual) reg.Register { return byWidth[reg.Register](k, r.As32(), r) }

// hasMax reports whether one instruction gives the greater of two keys.
func (k key) hasMax() bool { return k.width == 4 || k.instructionSet == avx512 }

// max raises top to v.
func (k key) max(v, top reg.VecVirtual) {
	if k.hasMax() {
		byWidth(k, build.VPMAXSD, build.VPMAXSQ)(v, top, top)
	} else {
		k.blend(k, k.greater(v, top), v, top, top)
	}
}

// spreadMax gives every lane the greatest of them, and returns that.
func (k key) spreadMax(top reg.VecVirtual) reg.Register {
	other, x := k.vector(), build.GP64()
	for bytes := k.bytes / 2; bytes >= k.width; bytes /= 2 {
		if bytes >= 16 {
			k.swap(bytes, top, other)
		} else {
			build.VPSHUFD(map[int]operand.U8{4: 0b10_11_00_01, 8: 0b01_00_11_10}[bytes], top, other)
		}
		k.max(other, top)
	}
	build.VMOVQ(top.AsX(), x)
	return k.sized(x)
}
