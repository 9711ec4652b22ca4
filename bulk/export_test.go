package bulk

// Disk is the open file that a journal appends to.
type Disk = disk

// WrapDisk lets a test stand between a journal and its file.
func WrapDisk(wrap func(Disk) Disk) Option {
	return Option{apply: func(s *settings) error {
		s.wrapDisk = wrap
		return nil
	}}
}
