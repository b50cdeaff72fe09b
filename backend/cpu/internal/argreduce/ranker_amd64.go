//go:build !noasm

package argreduce

import "github.com/linalgd/linalgd/backend/cpu/internal/isa"

var vectorSets = map[isa.Set]kernelSet{isa.AVX2: avx2, isa.AVX512: avx512}

var avx2 = kernelSet{
	&kernels[int32]{
		minKeys: 16, fewer: portable.narrow, find: find32AVX2, rows: rows32AVX2,
		integers: readers[int32]{
			1: {integerKeys8AVX2, integerColumns8AVX2},
			2: {integerKeys16AVX2, integerColumns16AVX2},
			4: {integerKeys32AVX2, integerColumns32AVX2},
		},
		floats: readers[int32]{2: {floatKeys16AVX2, floatColumns16AVX2}, 4: {floatKeys32AVX2, floatColumns32AVX2}},
	},
	&kernels[int64]{
		minKeys: 8, fewer: portable.wide, find: find64AVX2, rows: rows64AVX2,
		integers: readers[int64]{8: {integerKeys64AVX2, integerColumns64AVX2}},
		floats:   readers[int64]{8: {floatKeys64AVX2, floatColumns64AVX2}},
	},
}

var avx512 = kernelSet{
	&kernels[int32]{
		minKeys: 32, fewer: avx2.narrow, find: find32AVX512, rows: rows32AVX512,
		integers: readers[int32]{
			1: {integerKeys8AVX512, integerColumns8AVX512},
			2: {integerKeys16AVX512, integerColumns16AVX512},
			4: {integerKeys32AVX512, integerColumns32AVX512},
		},
		floats: readers[int32]{2: {floatKeys16AVX512, floatColumns16AVX512}, 4: {floatKeys32AVX512, floatColumns32AVX512}},
	},
	&kernels[int64]{
		minKeys: 16, fewer: avx2.wide, find: find64AVX512, rows: rows64AVX512,
		integers: readers[int64]{8: {integerKeys64AVX512, integerColumns64AVX512}},
		floats:   readers[int64]{8: {floatKeys64AVX512, floatColumns64AVX512}},
	},
}
