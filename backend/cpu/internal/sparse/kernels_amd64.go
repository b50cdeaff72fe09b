//go:build !noasm

package sparse

var vectorPairers = [...]pairer{1: pair8, 2: pair16, 4: pair32, 8: pair64, 16: pair128}
