// Package wake tells a goroutine that there is news. It is not for import.
package wake

// Signal leaves a token in a channel with room for one, and never blocks.
func Signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
