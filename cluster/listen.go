package cluster

import (
	"cmp"
	"context"
	"fmt"
	"net"
)

// port is one of a node's.
type port struct {
	what string
	// remedy is what would let it listen beyond loopback; "" if it may.
	remedy string
}

// listen returns the given listener, or else one on the address, or else nil.
func (p port) listen(ctx context.Context, given net.Listener, address string) (net.Listener, error) {
	if given != nil {
		return given, p.check(given.Addr())
	}
	if address == "" {
		return nil, nil
	}
	// Resolved first, so that a refused address is never bound.
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.what, err)
	}
	if err := p.check(resolved); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.what, err)
	}
	return listener, nil
}

func (p port) check(address net.Addr) error {
	if tcp, ok := address.(*net.TCPAddr); ok && !tcp.IP.IsLoopback() && p.remedy != "" {
		return fmt.Errorf("%s %s is not on loopback, and anyone who reached it could read and change the data: give %s, or --insecure",
			p.what, address, p.remedy)
	}
	return nil
}

// openPorts gives the config a listener for each port that it only names.
func (c *Config) openPorts(ctx context.Context, name string, trusted credentials) (err error) {
	peer, api := port{what: "the peer address"}, port{"the API address", c.Security.apiRemedy(trusted)}
	if trusted.secrets == nil && !c.Security.Insecure {
		peer.remedy = "--secret-file"
	}
	n := &c.Network
	if n.Listener, err = peer.listen(ctx, n.Listener, cmp.Or(n.Listen, c.Site.Founders[name])); err != nil {
		return err
	}
	n.APIListener, err = api.listen(ctx, n.APIListener, n.API)
	return err
}

func (c *SecurityConfig) apiRemedy(trusted credentials) string {
	if trusted.tokens == nil && trusted.authority == nil && !c.Insecure {
		return "--token-file"
	}
	return ""
}

// peerAddress returns where other nodes are to dial this one, or "" if nowhere.
func (c *Config) peerAddress(name string) (string, error) {
	n := &c.Network
	if n.Listener == nil {
		if len(c.Site.Founders) > 0 || len(c.Site.Join) > 0 || n.Advertise != "" {
			return "", fmt.Errorf("%s is to be part of a site, but is not among the founders and has no peer address: give --listen", name)
		}
		return "", nil
	}
	address := cmp.Or(n.Advertise, c.Site.Founders[name], n.Listener.Addr().String())
	if checkAddress("", address) != nil {
		return "", fmt.Errorf("other nodes cannot dial %s: give --advertise", address)
	}
	return address, nil
}

// urlOf returns where a client is likely to find a listener.
func urlOf(listener net.Listener, advertised, peerAddress string, secure bool) string {
	host, port, _ := net.SplitHostPort(listener.Addr().String())
	if peerHost, _, err := net.SplitHostPort(peerAddress); err == nil && net.ParseIP(host).IsUnspecified() {
		host = peerHost
	}
	address := cmp.Or(advertised, net.JoinHostPort(host, port))
	if secure {
		return "https://" + address
	}
	return "http://" + address
}

func (c *NetworkConfig) closeListeners() {
	for _, listener := range []net.Listener{c.Listener, c.APIListener} {
		if listener != nil {
			_ = listener.Close() // The error that led here matters more.
		}
	}
}
