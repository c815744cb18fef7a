package front

import "unicode/utf8"

// JSONKey is a key as text, or in base64 if it is not UTF-8.
type JSONKey struct {
	Key       *string `json:"key,omitzero"`
	KeyBase64 []byte  `json:"key_base64,omitzero"`
}

// KeyJSON returns the JSON form of a key.
func KeyJSON(key string) JSONKey {
	if utf8.ValidString(key) {
		return JSONKey{Key: &key}
	}
	return JSONKey{KeyBase64: []byte(key)}
}
