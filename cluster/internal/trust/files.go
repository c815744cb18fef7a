package trust

import (
	"cmp"
	"errors"
	"log/slog"
)

// Files are the files that a node follows. Once all have been added, it is safe for concurrent use.
type Files struct {
	logger   *slog.Logger
	followed []followed
}

type followed interface {
	// check reads the files if that is due, or asked for, and returns what is wrong with them.
	check(now bool) error
}

// NewFiles returns a set with no file. The logger may be nil.
func NewFiles(logger *slog.Logger) *Files {
	return &Files{logger: cmp.Or(logger, slog.New(slog.DiscardHandler))}
}

// Reload reads every file now. One that fails leaves its previous content in force.
func (f *Files) Reload() (err error) {
	for _, one := range f.followed {
		err = errors.Join(err, one.check(true))
	}
	return err
}

// Warnings has one for each file that could not be read again.
func (f *Files) Warnings() (warnings []string) {
	for _, one := range f.followed {
		if err := one.check(false); err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}
