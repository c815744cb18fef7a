package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"filippo.io/age"
)

// encryption is the flags of a command that writes a backup or an archive.
type encryption struct {
	Recipient      []string `filled:"" placeholder:"KEY" help:"Encrypt to these public keys of age's, which begin with age1."`
	RecipientsFile string   `filled:"" placeholder:"FILE" help:"Encrypt to the public keys in this file, one on each line."`
}

func (e encryption) recipients() (all []age.Recipient, err error) {
	for i, key := range e.Recipient {
		recipients, err := age.ParseRecipients(strings.NewReader(strings.TrimSpace(key)))
		if err != nil {
			// The parser's own words could repeat a secret key that was given by mistake.
			return nil, fmt.Errorf("--recipient: key %d is not a public key of age's; \"age-keygen -y FILE\" prints one", i+1)
		}
		all = append(all, recipients...)
	}
	listed, err := readKeys("--recipients-file", e.RecipientsFile, "public keys of age's, which begin with age1", age.ParseRecipients)
	if all = append(all, listed...); err == nil && len(all) > 0 {
		_, err = age.Encrypt(io.Discard, all...) // Some kinds do not mix.
	}
	return all, err
}

func readIdentities(flag, path string) ([]age.Identity, error) {
	return readKeys(flag, path, "secret keys of age's, which begin with AGE-SECRET-KEY", age.ParseIdentities)
}

func readKeys[Key any](flag, path, wanted string, parse func(io.Reader) ([]Key, error)) ([]Key, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	defer file.Close()
	keys, err := parse(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %s must hold only %s, one on each line and with no spaces", flag, path, wanted)
	}
	return keys, nil
}
