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

// key gives different numbers different keys, since the factor is odd.
func key(number uint64) string {
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, number*0x9e3779b97f4a7c15))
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

// FileValues gives the lines of a file, over and over.
func FileValues(path string) (Values, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines := bytes.Split(bytes.TrimSpace(text), []byte("\n"))
	return func(number uint64) []byte { return lines[number%uint64(len(lines))] }, nil
}
