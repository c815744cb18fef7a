package messages

import "iter"

// FeedItem is one record of a feed, and where it stands.
type FeedItem struct {
	Position uint64
	Encoded  []byte
	Run      *FeedRun
	// Stamp is its row's.
	Stamp uint64
}

// After yields the page's records that follow a position.
func (p *FeedPage) After(after uint64) iter.Seq[FeedItem] {
	return func(yield func(FeedItem) bool) {
		for _, row := range p.Rows {
			position := row.First
			for _, run := range row.Runs {
				for _, encoded := range run.Records {
					if position > after && !yield(FeedItem{position, encoded, run, row.Stamp}) {
						return
					}
					position++
				}
			}
		}
	}
}
