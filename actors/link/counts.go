package link

import "github.com/heliograph-kv/heliograph/messages"

func addCounts(total, more *messages.ShippingCounts) {
	total.Records += more.Records
	total.RawBytes += more.RawBytes
	total.WireBytes += more.WireBytes
	total.ElidedBytes += more.ElidedBytes
	total.WithDictionary += more.WithDictionary
	total.WithoutDictionary += more.WithoutDictionary
	addLabelled(&total.DownStamps, more.DownStamps)
	addLabelled(&total.DictionaryOutcomes, more.DictionaryOutcomes)
}

func addLabelled(total *map[string]uint64, more map[string]uint64) {
	for label, n := range more {
		if *total == nil {
			*total = map[string]uint64{}
		}
		(*total)[label] += n
	}
}

func countLabel(counts *map[string]uint64, label string) {
	addLabelled(counts, map[string]uint64{label: 1})
}
