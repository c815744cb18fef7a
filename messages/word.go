package messages

import (
	"fmt"
	"strings"
)

// Word returns the word by which users know a mode, a role or another enum's
// value: "lww" for MODE_LWW.
func Word(value fmt.Stringer) string {
	_, word, _ := strings.Cut(value.String(), "_")
	return strings.ToLower(word)
}
