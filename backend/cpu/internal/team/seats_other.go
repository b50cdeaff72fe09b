//go:build !linux

package team

// seats leaves the placing of threads to the operating system.
type seats struct{}

func (*seats) take(int) {}
