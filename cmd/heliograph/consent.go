package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
)

// consent is the flag of a command that can destroy data.
type consent struct {
	Yes bool `short:"y" help:"Do not ask first."`
}

func (c consent) ask(ctx context.Context, question string) error {
	if c.Yes {
		return nil
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answer, err := interruptibly(ctx, func() (string, error) { return bufio.NewReader(os.Stdin).ReadString('\n') })
	if err != nil {
		fmt.Fprintln(os.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("not confirmed, so nothing was changed; answer y, or give --yes")
	}
	return nil
}
