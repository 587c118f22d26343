package sockio

import (
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
)

func TestAPacerLetsOneBatchStartInEachRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rounds := make(chan struct{})
		p := newPacer(10, func() { <-rounds })
		var started atomic.Int64
		for range 25 {
			go func() {
				p.start()
				started.Add(1)
			}()
			synctest.Wait()
		}
		for _, want := range []int64{10, 20, 25} {
			rounds <- struct{}{}
			if synctest.Wait(); started.Load() != want {
				t.Fatalf("%d have started, want %d", started.Load(), want)
			}
		}
		p.start() // the last batch has room, so this would block only by mistake
	})
}

// A pipe holds 65,536 bytes, so a token that stayed in it would block a later round.
func TestRoundsOfThePollerEndWithoutAnyTraffic(t *testing.T) {
	round, rounds := pollerRound(), 0
	p := newPacer(1, func() {
		round()
		rounds++
	})
	var all sync.WaitGroup
	for range 70 {
		all.Go(func() {
			for range 1000 {
				p.start()
			}
		})
	}
	if all.Wait(); rounds != 70_000 {
		t.Errorf("%d rounds, want one for each start", rounds)
	}
}
