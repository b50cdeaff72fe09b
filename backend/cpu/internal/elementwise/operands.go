package elementwise

// operands is the argument of a kernel. The generator reads its layout from this
// file, which must hold nothing else.
type operands struct {
	// dst's length says how many elements to compute. It may be the same memory as a
	// source whose elements have its size.
	dst []byte
	src [3][]byte
	// ahead is memory that the kernel prefetches, at the pace at which it reads src[0].
	ahead            []byte
	alphaRe, alphaIm float64 // Exp's
	rowBytes         int     // for a kernel that works along the rows of src[0]
	unusual          uint32  // is set to other than 0 by a kernel that left some elements wrong
	// stream says that dst starts a cache line and will not be read soon, so that
	// it is best written past the cache. A [fence] must follow.
	stream bool
}
