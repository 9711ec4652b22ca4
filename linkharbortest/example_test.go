package linkharbortest_test

import (
	"context"
	"fmt"
	"log"
	"testing"
	"testing/synctest"

	"github.com/linkharbor/linkharbor/linkharbortest"
)

func ExampleServer_Inject() {
	fake := linkharbortest.New()
	fake.Inject(linkharbortest.Fault{Status: 401})
	client, err := fake.Client()
	if err != nil {
		log.Fatal(err)
	}
	_, err = client.ListPages(context.Background())
	fmt.Printf("%v %+v\n", err, fake.Stats())
	// Output: <nil> {Exchanges:2 Calls:2 RateLimited:0 Unauthorized:1}
}

// This is the test that docs/testing.md shows.
func TestSyncSurvivesA429(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, client := linkharbortest.Start(t)
		fake.Spend(600) // another program has used the whole minute

		if _, err := client.ListPages(t.Context()); err != nil { // waits a virtual minute
			t.Fatal(err)
		}
		if got := fake.Stats().RateLimited; got != 1 {
			t.Errorf("got %d 429s, want 1", got)
		}
	})
}
