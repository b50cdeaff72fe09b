//go:build !amd64 || noasm

package gather

var vectorMovers [len(gatherers)]movers
