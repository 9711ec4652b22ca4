package routes

// MaxRoutes is the most entries that a [Table] holds. A Route takes up to three.
const MaxRoutes = 1024

// Table maps routes to buckets of type B. The zero Table is empty. A Table is not safe
// for concurrent use.
type Table[B any] struct {
	byGuess map[uint64]B
}

// Find returns the bucket of the closest route that has been learnt: the one that
// agrees with route in the narrowest guess.
func (t *Table[B]) Find(route Route) (bucket B, found bool) {
	for _, hash := range route {
		if bucket, found := t.byGuess[hash]; found {
			return bucket, true
		}
	}

	var none B
	return none, false
}

// Learn records the bucket that a reply named, under each of route's guesses.
//
// A full Table first forgets everything. That costs little, since one reply teaches
// it a route again.
func (t *Table[B]) Learn(route Route, bucket B) {
	isFull := len(t.byGuess)+len(route) > MaxRoutes
	if t.byGuess == nil || isFull {
		t.byGuess = map[uint64]B{}
	}

	for _, hash := range route {
		t.byGuess[hash] = bucket
	}
}

// Len returns the number of entries.
func (t *Table[B]) Len() int {
	return len(t.byGuess)
}
