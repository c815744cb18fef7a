package model

import (
	"github.com/heliograph-kv/heliograph/messages"
)

// opsOf has the kinds of op that each mode takes, apart from those that stand alone.
var opsOf = map[messages.Mode][]messages.Op_Kind{
	messages.Mode_MODE_LWW:      {messages.Op_PUT, messages.Op_DELETE, messages.Op_CHECK, messages.Op_TOUCH},
	messages.Mode_MODE_COUNTER:  {messages.Op_ADD, messages.Op_DELETE},
	messages.Mode_MODE_SET:      {messages.Op_INSERT, messages.Op_REMOVE, messages.Op_DELETE},
	messages.Mode_MODE_REGISTER: {messages.Op_PUT, messages.Op_DELETE},
}

// OpsOf returns the kinds of op that a tree of a mode takes. Callers must not change it.
func OpsOf(mode messages.Mode) []messages.Op_Kind { return opsOf[mode] }
