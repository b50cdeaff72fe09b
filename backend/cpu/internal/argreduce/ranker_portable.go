package argreduce

import "github.com/linalgd/linalgd/internal/raw"

func portableKernels[K Key]() *kernels[K] {
	k := &kernels[K]{find: portableFind[K], rows: portableRows[K]}
	k.integers[1], k.integers[2], k.floats[2] = portableReader[K, uint8](false), portableReader[K, uint16](false), portableReader[K, uint16](true)
	size := bitsOf[K]() / 8
	k.integers[size], k.floats[size] = portableReader[K, K](false), portableReader[K, K](true)
	return k
}

func portableReader[K Key, T bits](float bool) reader[K] {
	keys := func(dst []K, src []byte, r *rule, matches bool, _ int) K {
		return portableKeys(dst, raw.As[T](src), r, float, matches)
	}
	return reader[K]{keys, func(best, places []K, row K, rows, start, pitch int, src []byte, r *rule, matches bool, _ int) {
		for i := range rows {
			portableColumns(best, places, row+K(i), raw.As[T](src[start+i*pitch:]), r, float, matches)
		}
	}}
}

type bits interface{ uint8 | uint16 | Key }

func bitsOf[T bits]() int {
	var one [1]T
	return 8 * len(raw.Bytes(one[:]))
}

func leastKey[K Key]() K { return K(-1) << (bitsOf[K]() - 1) }

func portableKeys[K Key, T bits](dst []K, src []T, r *rule, float, matches bool) K {
	least, shift := leastKey[K](), (bitsOf[K]()-bitsOf[T]())&31
	top := least
	for i, bits := range src[:len(dst)] {
		x := K(bits) << shift
		if float {
			magnitude, negative := x&^least, K(int64(x&K(r[keep])^K(r[flip]))>>63)
			if x = (magnitude ^ negative) - negative; magnitude > K(r[inf]) {
				x = K(r[nan])
			}
		} else {
			negative := K(int64(x&K(r[keep])) >> 63)
			x = ((x ^ negative) - negative) ^ K(r[flip])
		}
		if matches {
			outside := x < K(r[low]) || x > K(r[high])
			if x = K(r[inside]); outside {
				x = ^x
			}
		}
		dst[i], top = x, max(top, x)
	}
	return top
}

func portableColumns[K Key, T bits](best, places []K, row K, src []T, r *rule, float, matches bool) {
	var memory [64]K
	for at := 0; at < len(best); at += len(memory) {
		keys := memory[:min(len(memory), len(best)-at)]
		portableKeys(keys, src[at:], r, float, matches)
		for i, key := range keys {
			if key > best[at+i] {
				best[at+i], places[at+i] = key, row
			}
		}
	}
}

func portableFind[K Key](keys []K, floor K) int {
	for i, key := range keys {
		if key >= floor {
			return i
		}
	}
	return len(keys)
}

func portableRows[K Key](best, places, keys []K, length int) {
	for row := range best {
		top, place := keys[row*length], 0
		for i, key := range keys[row*length:][:length] {
			if key > top {
				top, place = key, i
			}
		}
		best[row], places[row] = top, K(place)
	}
}
