// Package msg is the protocol's messages, generated without reflection. The bytes
// are those of the public package proto/linalg/v1, which is for stock clients:
// its reflection takes an eighth of a small call's time.
package msg
