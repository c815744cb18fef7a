package sim

import (
	"fmt"
	"hash/crc32"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
)

// Detail is how much of a run is written down. It changes nothing else.
type Detail int

// Each has all of the one before.
const (
	Silent Detail = iota
	// Story is the faults, roles, health, links, and the clients' calls.
	Story
	// Messages is all that any actor is given.
	Messages
)

const maxTracedBytes = 600

func (w *world) tell(who, format string, args ...any) {
	if w.detail >= Story {
		w.Trace = append(w.Trace, fmt.Sprintf("%10.6f %-8s ", w.now.Seconds(), who)+fmt.Sprintf(format, args...))
	}
}

// strike notes a fault or an operator's order.
func (w *world) strike(who, what string, details ...any) {
	w.Counts[what]++
	w.tell(who, "** %s", strings.TrimSpace(what+" "+fmt.Sprintln(details...)))
}

func (w *world) traceMessage(to *actor, m proto.Message) {
	if w.detail >= Messages {
		text := prototext.MarshalOptions{}.Format(m)
		w.tell(to.node.name, "%s <- %s %s", to.name, m.ProtoReflect().Descriptor().Name(), text[:min(len(text), maxTracedBytes)])
	}
}

func (w *world) digest(wire []byte) {
	w.Digest = crc32.Update(w.Digest^uint32(w.now), crc32.IEEETable, wire)
}
