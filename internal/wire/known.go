package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/linalgd/linalgd/internal/op"
)

// maxMessages bounds the messages nested in a request. Two bytes can decode to a
// hundred, so they are counted before they are decoded.
const maxMessages = 64 * op.MaxSteps

var errMalformed = errors.New("the header is malformed")

func tooOld(format string, args ...any) error {
	return Errorf(OldReplica, "this replica is older than the caller, and does not know "+format, args...)
}

// CheckKnown refuses a decoded request as [Header] refuses an encoded one.
func CheckKnown(request Message) error {
	encoded, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	return checkKnown(encoded, request.ProtoReflect().Descriptor(), new(int))
}

// checkKnown refuses an encoded message with a field or an enum value, at any
// depth, that this version does not know: ignoring it could give a wrong answer.
// Reading the bytes is several times as fast as reflecting on the decoded message.
func checkKnown(message []byte, schema protoreflect.MessageDescriptor, messages *int) error {
	if *messages++; *messages > maxMessages {
		return fmt.Errorf("the header has far more than the %d steps that are allowed, or over %d messages", op.MaxSteps, maxMessages)
	}
	declared := schema.Fields()
	for f := range fields(message) {
		if f.number < 0 {
			return errMalformed
		}
		switch d := declared.ByNumber(f.number); {
		case d == nil:
			return tooOld("field %d of %s", f.number, schema.Name())
		case f.kind != wireType(d.Kind()) && (!d.IsList() || f.kind != protowire.BytesType): // a list may be packed
			return fmt.Errorf("%w: %s has the wrong wire type", errMalformed, d.FullName())
		case d.Kind() == protoreflect.MessageKind:
			if err := checkKnown(f.value, d.Message(), messages); err != nil {
				return err
			}
		case d.Kind() == protoreflect.EnumKind:
			if err := checkEnum(f.value, d.Enum()); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkEnum(varints []byte, enum protoreflect.EnumDescriptor) error {
	for len(varints) > 0 {
		value, n := protowire.ConsumeVarint(varints)
		if n < 0 {
			return errMalformed
		}
		if varints = varints[n:]; enum.Values().ByNumber(protoreflect.EnumNumber(value)) == nil {
			return tooOld("value %d of %s", int32(value), enum.Name())
		}
	}
	return nil
}

func wireType(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.MessageKind, protoreflect.BytesKind, protoreflect.StringKind:
		return protowire.BytesType
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	}
	return protowire.VarintType
}
