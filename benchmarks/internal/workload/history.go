package workload

import "time"

// call has its times as offsets from Load.began, to keep millions of them small.
type call struct {
	number         uint64 // 0 for a read
	sent, answered time.Duration
}

const chunkCalls = 1 << 14

// history holds calls in the order of their answers. It grows by chunks, since
// copying one long slice would pause every caller and be blamed on the store.
type history struct {
	chunks []*[chunkCalls]call
	length int
}

func (h *history) add(c call) {
	if h.length%chunkCalls == 0 {
		h.chunks = append(h.chunks, new([chunkCalls]call))
	}
	h.chunks[h.length/chunkCalls][h.length%chunkCalls] = c
	h.length++
}

func (h history) at(i int) call { return h.chunks[i/chunkCalls][i%chunkCalls] }
