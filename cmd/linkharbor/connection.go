package main

// This file holds the flag that "linkharbor api", "bulk" and "check" share, and makes their clients.

import (
	"errors"
	"flag"

	"github.com/linkharbor/linkharbor"
	"github.com/linkharbor/linkharbor/internal/address"
)

// connection is how a subcommand may reach the server that LH_BASE_URL names.
type connection struct {
	allowUnencrypted bool
}

func (c *connection) defineFlags(flags *flag.FlagSet) {
	flags.BoolVar(&c.allowUnencrypted, "allow-unencrypted", false,
		"allow plain http to an LH_BASE_URL beyond loopback, although the key then crosses the network unencrypted")
}

// newClient is linkharbor.NewClient, with a refusal that names the flag and not the Go option.
func (c *connection) newClient(opts ...linkharbor.Option) (*linkharbor.Client, error) {
	if c.allowUnencrypted {
		opts = append(opts, linkharbor.WithInsecureHTTP())
	}

	client, err := linkharbor.NewClient(opts...)
	if errors.Is(err, address.ErrPlainHTTP) {
		return nil, errors.New("LH_BASE_URL is plain http, so the key would cross the network unencrypted; " +
			"use https, or add -allow-unencrypted if that network is safe")
	}
	return client, err
}

// newCachingClient returns a client that keeps its token in the user's cache folder, so that the
// next run of the command needs no exchange.
func (c *connection) newCachingClient(opts ...linkharbor.Option) (*linkharbor.Client, error) {
	// A service or a container may have no HOME, and so no cache folder. That only costs an
	// exchange for each run.
	store, err := linkharbor.FileTokenStore("")
	if err == nil {
		opts = append(opts, linkharbor.WithTokenStore(store))
	}

	return c.newClient(opts...)
}
