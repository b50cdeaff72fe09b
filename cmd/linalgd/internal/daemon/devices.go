package daemon

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/backend/cuda"
)

// openDevices opens what --devices names. Under auto a GPU that does not work is
// logged and left out; one that was named stops the start.
func (o *options) openDevices(log *zap.Logger) (devices []backend.Device, err error) {
	auto := o.devices == "auto"
	useCPU, gpus, err := parseDevices(o.devices)
	if err != nil && !auto {
		return nil, fmt.Errorf("--devices %s: %w", o.devices, err)
	} else if err != nil {
		log.Info("no GPU; serving from the CPU", zap.String("reason", err.Error()))
	}
	if useCPU {
		devices = append(devices, cpu.NewDedicated())
	}
	for _, ordinal := range gpus {
		switch d, err := cuda.Open(ordinal, cuda.Config{CuBLAS: o.cublas, MemoryLimit: int(o.gpuMemoryLimit)}); {
		case err == nil:
			devices = append(devices, d)
			for _, warning := range cuda.Warnings(d) {
				log.Warn("a GPU works only in part", zap.Int("gpu", ordinal), zap.Error(warning))
			}
		case auto:
			log.Warn("leaving out a GPU that does not work", zap.Int("gpu", ordinal), zap.Error(err))
		default:
			for _, opened := range devices {
				err = errors.Join(err, opened.Close())
			}
			return nil, fmt.Errorf("--devices %s: %w", o.devices, err)
		}
	}
	for _, d := range devices {
		log.Info("device", zap.String("name", d.Info().Name), zap.String("model", d.Info().Model))
	}
	return devices, nil
}

func parseDevices(list string) (useCPU bool, gpus []int, err error) {
	if list == "auto" {
		list = "cpu,cuda"
	}
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		number, numbered := strings.CutPrefix(name, "cuda:")
		switch ordinal, err := strconv.Atoi(number); {
		case name == "cpu":
			useCPU = true
		case name == "cuda":
			count, err := cuda.Count()
			if err != nil {
				return useCPU, nil, err
			}
			for ordinal := range count {
				gpus = append(gpus, ordinal)
			}
		case numbered && err == nil && ordinal >= 0:
			gpus = append(gpus, ordinal)
		default:
			return false, nil, fmt.Errorf("%q is not cpu, cuda or cuda:N", name)
		}
	}
	slices.Sort(gpus)
	return useCPU, slices.Compact(gpus), nil
}
