package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/heliograph-kv/heliograph/codec"
)

// dictionaryFile is written like 7=users.dict.
type dictionaryFile struct {
	id   uint32
	path string
}

func (d *dictionaryFile) UnmarshalText(text []byte) error {
	number, path, _ := strings.Cut(string(text), "=")
	id, err := strconv.ParseUint(strings.TrimSpace(number), 10, 32)
	if err != nil || id == 0 || path == "" {
		return fmt.Errorf("%q is not ID=FILE, with an id from 1 to 4294967295", text)
	}
	*d = dictionaryFile{uint32(id), path}
	return nil
}

type dictionaryFiles []dictionaryFile

func (files dictionaryFiles) load() (codec.Dictionaries, error) {
	var loaded codec.Dictionaries
	for _, file := range files {
		if loaded.Lookup(file.id) != nil {
			return nil, fmt.Errorf("--dictionary: the id %d is given twice", file.id)
		}
		data, err := readAtMost(file.path, codec.MaxDictionaryBytes, "dictionary")
		if err != nil {
			return nil, fmt.Errorf("--dictionary: %w", err)
		}
		dictionary, err := codec.NewDictionary(file.id, data)
		if err != nil {
			return nil, fmt.Errorf("--dictionary: %s: %w", file.path, err)
		}
		loaded = append(loaded, dictionary)
	}
	return loaded, nil
}
