// Package workspaces shows how one service keeps clients for many workspaces, each with its own
// metrics. It is a recipe to copy, and docs/workspaces.md explains it.
package workspaces
