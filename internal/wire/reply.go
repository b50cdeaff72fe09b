package wire

import pb "github.com/linalgd/linalgd/proto/linalg/v1"

type (
	// Response is any message from a server's stream.
	Response = pb.Response
	// ResultHeader describes a call's results.
	ResultHeader = pb.ResultHeader
	// InfoRequest is empty.
	InfoRequest = pb.InfoRequest
	// InfoResponse describes a replica.
	InfoResponse = pb.InfoResponse
	// Device describes one of its devices.
	Device = pb.Device
)

// Ready returns the response that asks for chunks, with those of the missing digests
// from the given offsets on.
func Ready(missing [][]byte, offsets []int64) *Response {
	return &Response{Message: &pb.Response_Ready{Ready: &pb.Ready{Missing: missing, Offsets: offsets}}}
}

// Reply returns the response that starts the results.
func Reply(header *ResultHeader) *Response {
	return &Response{Message: &pb.Response_Header{Header: header}}
}
