package localsite

import (
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
)

// Ports are picked below the range that the system gives to outgoing
// connections, or one of those could take the port of a node that is down.
const lowestPort, highestPort = 20000, 32000

// FreePorts returns the first of count consecutive ports that are free now.
func FreePorts(count int) (int, error) {
	var err error
	for range 100 {
		first := lowestPort + rand.IntN(highestPort-lowestPort-count)
		var release func()
		if release, err = hold(first, count); err == nil {
			release()
			return first, nil
		}
	}
	return 0, fmt.Errorf("found no %d free ports in a row: %w", count, err)
}

// hold listens on count ports, from first, until release is called.
func hold(first, count int) (release func(), err error) {
	var listeners []net.Listener
	release = func() {
		for _, l := range listeners {
			l.Close()
		}
	}
	for port := first; port < first+count; port++ {
		l, err := net.Listen("tcp", Address(port))
		if err != nil {
			release()
			return nil, err
		}
		listeners = append(listeners, l)
	}
	return release, nil
}

// Address returns the HOST:PORT of a port on loopback.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
