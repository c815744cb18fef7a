// Package jsonl reads and writes the JSON Lines of import and export.
//
// A line has one of two forms. An entry is what export writes: an object with
// "key" and "value", where bytes that are not UTF-8 go under "key_base64" or
// "value_base64" instead. Counters, sets and registers have the forms of the HTTP
// API: a number as "value", "members" or "values". A record is any object: one of
// its fields is the key, and the whole line, unchanged, is the value.
//
// The reader overlooks what editors add (a byte order mark, CRLF, blank lines)
// and refuses whatever it could only guess at.
package jsonl
