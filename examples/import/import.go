package main

import (
	"context"
	"errors"
	"io"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/bulk"
)

const pagesPath = "/v1/example"

// row is one line of the data to import.
type row struct {
	Slug  string
	Links []string
}

// thing is a page or a link, as the fake stores it.
type thing struct {
	ID   string `json:"id,omitempty"`
	Name string `json:"name"`
}

// importRows returns the id of each row's page. Called again with the same journal, it goes
// on where it stopped.
func importRows(ctx context.Context, client *linkharbor.Client, rows []row, journal string, progress io.Writer) ([]string, error) {
	importRow := func(ctx context.Context, r row) (string, error) {
		pageID, err := createOnce(ctx, client, pagesPath, r.Slug)
		if err != nil {
			return "", err
		}

		linksPath, err := linkharbor.Path(pagesPath+"/{id}/links", pageID)
		if err != nil {
			return "", err
		}

		for _, link := range r.Links {
			_, err := createOnce(ctx, client, linksPath, link)
			if err != nil {
				return "", err
			}
		}
		return pageID, nil
	}

	ids, _, err := bulk.Map(ctx, client, rows, importRow,
		bulk.Journal(journal),
		bulk.ID(func(r row) string { return r.Slug }),
		bulk.StopAfterFailures(10),
		bulk.Progress(bulk.Printer(progress)),
	)
	return ids, err
}

// createOnce makes a thing in the collection at path, and returns its id. The thing's name is
// also that of the step, so a link that is renamed in an unfinished row is made anew.
func createOnce(ctx context.Context, client *linkharbor.Client, path, name string) (string, error) {
	create := func(ctx context.Context) (string, error) {
		var made thing
		err := client.Do(ctx, "POST", path, thing{Name: name}, &made)
		return made.ID, err
	}

	// The job calls this only if it cannot tell whether the write landed.
	find := func(ctx context.Context) (id string, found bool, err error) {
		things, err := linkharbor.List[thing](ctx, client, path)
		for _, listed := range things {
			if listed.Name == name {
				return listed.ID, true, nil
			}
		}

		// Only the service can say that a thing is not there. A gateway's 404 is another error,
		// and so is a reply that holds no list, or a part of one. Those leave the write in doubt.
		if errors.Is(err, linkharbor.ErrNotFound) {
			return "", false, nil
		}
		return "", false, err
	}

	return bulk.Step(ctx, name, create, bulk.Lookup(find))
}
