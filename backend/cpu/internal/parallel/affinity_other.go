//go:build !linux

package parallel

// affinity leaves the placing of threads to the operating system.
type affinity struct{}

func (*affinity) take(int) {}
