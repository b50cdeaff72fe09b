package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	. "github.com/mmcloughlin/avo/reg"
)

// vectors is an instruction set, as the micro-kernel uses it.
type vectors struct {
	set     string
	bytes   int // of a vector
	perTile int // in a row of a whole tile
	vector  func() VecVirtual

	loadMask  func(from Mem) Register // from 32-bit lanes of all ones or none
	loadSome  func(from Mem, mask, to Register)
	storeSome func(from, mask Register, to Mem)
}

// A tile's sums take 12 of the 16 registers, and leave two for Y, one for X and one
// for the edge's mask.
var avx2 = vectors{
	set: "AVX2", bytes: vectorBytes, perTile: 2, vector: YMM,
	loadMask: func(from Mem) Register {
		mask := YMM()
		VMOVUPS(from, mask)
		return mask
	},
	loadSome:  func(from Mem, mask, to Register) { VMASKMOVPS(from, mask, to) },
	storeSome: func(from, mask Register, to Mem) { VMASKMOVPS(from, mask, to) },
}

// A tile's sums take 24 of the 32 registers. A taller tile would be no faster, and
// its rows of X could overfill a set of L1.
var avx512 = vectors{
	set: "AVX512", bytes: lineBytes, perTile: 4, vector: ZMM,
	loadMask: func(from Mem) Register {
		lanes, mask := ZMM(), K()
		VMOVUPS(from, lanes)
		VPTESTMD(lanes, lanes, mask)
		return mask
	},
	loadSome:  func(from Mem, mask, to Register) { VMOVUPS_Z(from, mask, to) },
	storeSome: func(from, mask Register, to Mem) { VMOVUPS(from, mask, to) },
}

func (v vectors) tileBytes() int { return v.perTile * v.bytes }

// tileLines is how many panels of Y a tile spans.
func (v vectors) tileLines() int { return v.tileBytes() / lineBytes }

func (v vectors) zeros(n int) []VecVirtual {
	all := make([]VecVirtual, n)
	for i := range all {
		all[i] = v.vector()
		VXORPS(all[i], all[i], all[i])
	}
	return all
}
