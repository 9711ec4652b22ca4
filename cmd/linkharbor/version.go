package main

// This file is the subcommand "linkharbor version".

import (
	"errors"
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

const versionHelp = `Usage: linkharbor version

Prints the version of this build, the version of Go that built it, and its platform.
`

// runVersion prints what the go command has recorded in the program. For a build in a checkout, the
// version names the commit.
func runVersion(args []string, std streams) error {
	flags := flag.NewFlagSet("version", flag.ContinueOnError)
	if err := parseOnlyFlags(flags, versionHelp, args, std); err != nil {
		return err
	}

	build, isRecorded := debug.ReadBuildInfo()
	if !isRecorded {
		return errors.New("this program was built without a record of its version")
	}

	_, err := fmt.Fprintf(std.out, "linkharbor %s %s %s/%s\n",
		build.Main.Version, build.GoVersion, runtime.GOOS, runtime.GOARCH)
	return err
}
