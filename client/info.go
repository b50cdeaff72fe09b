package client

import (
	"context"

	"github.com/linalgd/linalgd/internal/wire"
	pb "github.com/linalgd/linalgd/proto/linalg/v1"
)

// Info describes one replica.
type Info struct {
	Version   string
	Devices   []DeviceInfo
	Preloaded map[string]Stored // by name
	// Capabilities names what the replica can do, such as "addmm" or "reduce_sum".
	Capabilities []string

	MemoryLimit int64 // the bytes that operands, results, scratch and resident tensors may take
	MaxSteps    int   // in a chain
}

// DeviceInfo describes a replica's CPU or one of its GPUs.
type DeviceInfo struct {
	Name    string // such as "cpu" or "cuda:0"
	Kind    Device
	Model   string // for people: the card, or the kernel set and threads
	Memory  int64  // bytes of its own memory; 0 for the CPU
	Healthy bool
}

// Info describes whichever replica answers.
func (c *Client) Info(ctx context.Context) (*Info, error) {
	var response wire.InfoResponse
	err := c.retry(ctx, func(ctx context.Context) error {
		return c.conn.Invoke(ctx, pb.Linalg_Info_FullMethodName, new(wire.InfoRequest), &response)
	})
	if err != nil {
		return nil, err
	}
	info := &Info{
		Version:     response.GetVersion(),
		Preloaded:   map[string]Stored{},
		MemoryLimit: response.GetMemoryLimit(),
		MaxSteps:    int(response.GetMaxSteps()),
	}
	if info.Capabilities = response.GetCapabilities(); len(info.Capabilities) == 0 {
		info.Capabilities = wire.FirstRelease()
	}
	for _, d := range response.GetDevices() {
		info.Devices = append(info.Devices, DeviceInfo{
			Name: d.GetName(), Kind: Device(d.GetKind()), Model: d.GetModel(), Memory: d.GetMemory(), Healthy: d.GetHealthy(),
		})
	}
	for _, t := range response.GetPreloaded() {
		o := &origin{name: t.GetName()}
		o.spec, o.err = wire.DecodeSpec(t)
		info.Preloaded[o.name] = Stored{origin: o}
	}
	return info, nil
}
