package server

import (
	"time"

	"github.com/linalgd/linalgd/internal/op"
	"github.com/linalgd/linalgd/internal/wire"
)

// reply sends the results: inside the header if they are small, else as chunks.
func (c *call) reply() error {
	c.enter(phaseReply, time.Now())
	header := &wire.ResultHeader{
		Device:       c.server.workers[c.outcome.Device].info.Name,
		BatchSize:    uint32(c.outcome.BatchSize),
		ReceiveNanos: uint64(c.timeline.spent[phaseAdmission] + c.timeline.spent[phaseUpload]),
		QueueNanos:   uint64(c.timeline.spent[phaseQueue]),
		ComputeNanos: uint64(c.work.Compute),
		Rounds:       uint64(c.work.Rounds),
	}
	results, total := make([]wire.Packed, len(c.work.Outputs)), 0
	for i, data := range c.work.Outputs {
		results[i] = wire.PackValue(op.Value{Spec: c.program.Slots[c.program.Outputs[i]].Spec, Data: data})
		header.Results = append(header.Results, wire.EncodeSpec(results[i].Spec))
		total += results[i].Bytes()
	}
	response := wire.Reply(header)
	if total <= wire.MaxInlineResults {
		for i, result := range results {
			header.Results[i].Source = wire.Inline(result.Parts)
		}
		c.server.metrics.sent.Add(float64(total))
		return c.stream.SendMsg(response)
	}
	source := new(wire.Source)
	for _, result := range results {
		source.Add(result.Parts...)
	}
	return c.transfer("read", c.server.metrics.sent, func(stream wire.Stream, moved func(int)) error {
		if err := stream.SendMsg(response); err != nil {
			return err
		}
		if err := source.Send(stream, moved); err != nil {
			return err
		}
		return source.Flush(c.ctx) // the reservation must cover chunks that nobody reads
	})
}
