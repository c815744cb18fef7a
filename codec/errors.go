package codec

import (
	"errors"
	"fmt"
)

// Bytes or arguments that the codec refuses match exactly one of these.
var (
	// ErrMalformed is input that breaks the format's rules, or is damaged.
	ErrMalformed = errors.New("malformed")
	// ErrUnsupported is a version, kind, mode, compression, dictionary or content
	// type that this end does not have, though another might.
	ErrUnsupported = errors.New("unsupported")
	// ErrTooLarge is a size or count beyond a limit.
	ErrTooLarge = errors.New("too large")
)

// These are refusals that a shipper mends by sending something else.
var (
	// ErrUnknownDictionary comes with ErrUnsupported for a dictionary that this
	// end lacks. It comes with ErrMalformed for a block that does not inflate with
	// the one that it has, since the two ends may hold different bytes under one
	// id. The frame should be sent again without the dictionary.
	ErrUnknownDictionary = errors.New("unknown dictionary")
	// ErrWrongCursor is a shipment that does not start where the receiver is.
	ErrWrongCursor = errors.New("wrong cursor")
	// ErrValueChanged is an elided value that the receiver no longer holds. The
	// frame should be sent again whole.
	ErrValueChanged = errors.New("value changed")
)

func refuse(class error, format string, args ...any) error {
	return fmt.Errorf("%w: %w", class, fmt.Errorf(format, args...))
}

// classify makes an error from a host's code match one of the three classes.
func classify(err error) error {
	if errors.Is(err, ErrMalformed) || errors.Is(err, ErrUnsupported) || errors.Is(err, ErrTooLarge) {
		return err
	}
	return refuse(ErrMalformed, "%w", err)
}
