//go:build !noasm

package elementwise

var vectorMovers = [...]movers{
	1:  {spread: spread8},
	2:  {spread16, transpose16},
	4:  {spread32, transpose32},
	8:  {spread64, transpose64},
	16: {spread128, transpose128},
}
