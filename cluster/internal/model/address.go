package model

import (
	"net"
	"strconv"
	"strings"
)

// MaxAddressBytes has room for the longest name in DNS, and fits in gossip's metadata.
const MaxAddressBytes = 300

// IsEndpoint reports whether a client could dial an address.
func IsEndpoint(address string) bool {
	host, port, err := net.SplitHostPort(address)
	number, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil && number != 0 && host != "" &&
		len(address) <= MaxAddressBytes && !strings.ContainsAny(host, "/@?#, \t\r\n")
}
