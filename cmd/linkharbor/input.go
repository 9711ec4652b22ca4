package main

// This file reads the text that the user gives in a file or on standard input.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode/utf8"
)

const (
	// stdinName stands for standard input in place of a file's name.
	stdinName = "-"

	// Some editors start a UTF-8 file with this mark, which JSON does not allow.
	byteOrderMark = "\ufeff"
)

// readInput returns all of the named file, or of stdin. It fails if that is more than maxMiB, and
// as soon as ctx ends.
func readInput(ctx context.Context, name string, stdin io.Reader, maxMiB int) ([]byte, error) {
	// A read from a terminal or a pipe cannot be cancelled, nor can the opening of a named pipe.
	return unlessStopped(ctx, "waiting for input", func() ([]byte, error) {
		return readNamed(name, stdin, maxMiB)
	})
}

func readNamed(name string, stdin io.Reader, maxMiB int) ([]byte, error) {
	if name == stdinName {
		return readLimited(stdin, maxMiB)
	}

	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	// The file is only read, so an error from Close changes nothing.
	defer func() { _ = file.Close() }()

	return readLimited(file, maxMiB)
}

func readLimited(source io.Reader, maxMiB int) ([]byte, error) {
	maxBytes := maxMiB << 20

	// One byte more is enough to tell that the source is too long.
	data, err := io.ReadAll(io.LimitReader(source, int64(maxBytes)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxBytes {
		return nil, fmt.Errorf("the input is over %d MiB", maxMiB)
	}
	return data, nil
}

// checkUTF8 returns an error that names the likely encoding, unless text is UTF-8. Package json
// lets other bytes through, and the service would then store damaged text.
func checkUTF8(text []byte) error {
	if looksLikeUTF16(text) {
		return errors.New("from line 1 on, it is UTF-16, not UTF-8; convert it with iconv -f UTF-16 -t UTF-8")
	}

	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) {
			return fmt.Errorf("line %d is not UTF-8; if the text was saved as Windows-1252, "+
				"convert it with iconv -f WINDOWS-1252 -t UTF-8", number)
		}
	}
	return nil
}

// looksLikeUTF16 looks at the first character of text. JSON, and most CSV, begins with one from ASCII,
// which has a zero byte in UTF-16, unless a byte-order mark comes first.
func looksLikeUTF16(text []byte) bool {
	if len(text) < 2 {
		return false
	}

	first := string(text[:2])
	hasMark := first == "\xff\xfe" || first == "\xfe\xff"
	hasOneZero := (text[0] == 0) != (text[1] == 0)
	return hasMark || hasOneZero
}

// trimText removes a byte-order mark, and the white space around text.
func trimText(text []byte) []byte {
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))
	return bytes.TrimSpace(text)
}
