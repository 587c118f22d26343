package rules

import "math/bits"

// tagOf returns the part of a hash that a slot keeps. It is never 0.
func tagOf(hash uint64) uint32 { return uint32(hash>>32) | 1 }

// scale maps a tag to a number below size.
func scale(tag uint32, size int) int { return int(uint64(tag) * uint64(size) >> 32) }

// slotTable is an open-addressed multimap from tags to records. A slot holds a tag and a recordID, or 0.
type slotTable struct {
	slots []uint64
	// fetched keeps the compiler from dropping the loads of fetch.
	fetched uint64
}

// newSlotTable leaves a third of the slots free.
func newSlotTable(count int) slotTable { return slotTable{slots: make([]uint64, count+count/2+1)} }

func (t *slotTable) after(i int) int {
	if i+1 == len(t.slots) {
		return 0
	}
	return i + 1
}

// fetch brings a tag's slot into the processor's cache.
func (t *slotTable) fetch(tag uint32) { t.fetched += t.slots[scale(tag, len(t.slots))] }

func (t *slotTable) add(tag uint32, id recordID) {
	i := scale(tag, len(t.slots))
	for t.slots[i] != 0 {
		i = t.after(i)
	}
	t.slots[i] = uint64(tag)<<32 | uint64(id)
}

// find appends the records filed under a tag. Now and then, different keys share one.
func (t *slotTable) find(tag uint32, ids []recordID) []recordID {
	for i := scale(tag, len(t.slots)); t.slots[i] != 0; i = t.after(i) {
		if uint32(t.slots[i]>>32) == tag {
			ids = append(ids, recordID(t.slots[i]))
		}
	}
	return ids
}

// tagFilter is a Bloom filter that sets two bits of one word for each tag. About one stranger in fifty passes.
type tagFilter []uint64

func newTagFilter(count int) tagFilter { return make(tagFilter, count/4+1) }

func maskOf(tag uint32) uint64 {
	return bits.RotateLeft64(1, int(tag>>1)) | bits.RotateLeft64(1, int(tag>>7))
}

func (f tagFilter) add(tag uint32)          { f[scale(tag, len(f))] |= maskOf(tag) }
func (f tagFilter) mayHold(tag uint32) bool { return f[scale(tag, len(f))]&maskOf(tag) == maskOf(tag) }
