package workload

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"os"
)

// KeyBytes is the length of every key.
const KeyBytes = 16

// Key gives different numbers different keys, since the factor is odd.
func Key(number uint64) string {
	var scattered [KeyBytes / 2]byte
	binary.BigEndian.PutUint64(scattered[:], number*0x9e3779b97f4a7c15)
	return hex.EncodeToString(scattered[:])
}

// Values gives the value of each write, by its number. Nobody may change the result.
type Values func(number uint64) []byte

// RandomValues gives values that do not compress.
func RandomValues(size int) Values {
	return func(number uint64) []byte {
		random := rand.NewPCG(number, number)
		value := make([]byte, 0, size+8)
		for len(value) < size {
			value = binary.LittleEndian.AppendUint64(value, random.Uint64())
		}
		return value[:size]
	}
}

// FileValues gives the lines of some files, over and over.
func FileValues(paths ...string) (Values, error) {
	var lines [][]byte
	for _, path := range paths {
		more, err := Lines(path)
		if err != nil {
			return nil, err
		}
		lines = append(lines, more...)
	}
	return func(number uint64) []byte { return lines[number%uint64(len(lines))] }, nil
}

// Lines reads a file of records.
func Lines(path string) ([][]byte, error) {
	text, err := os.ReadFile(path)
	return bytes.Split(bytes.TrimSpace(text), []byte("\n")), err
}
