package wire

import "github.com/linalgd/linalgd/internal/wire/internal/msg"

type (
	// Response is any message from a server's stream.
	Response = msg.Response
	// ResultHeader describes a call's results.
	ResultHeader = msg.ResultHeader
	// InfoRequest is empty.
	InfoRequest = msg.InfoRequest
	// InfoResponse describes a replica.
	InfoResponse = msg.InfoResponse
	// Device describes one of its devices.
	Device = msg.Device
)

// Ready returns the response that asks for chunks, with those of the missing digests.
func Ready(missing [][]byte) *Response {
	return &Response{Message: &msg.Response_Ready{Ready: &msg.Ready{Missing: missing}}}
}

// Reply returns the response that starts the results.
func Reply(header *ResultHeader) *Response {
	return &Response{Message: &msg.Response_Header{Header: header}}
}
