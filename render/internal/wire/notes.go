package wire

// MaxNotes bounds the notes of one render, by NoteSize.
const MaxNotes = 16 << 20

// Notes are the work that a render leaves for the same App's next one. Only children read their content.
type Notes map[string][]byte

// A Note is an entry of Notes in transit. Without Data, it keeps the one that the Job brought.
type Note struct {
	Key  string
	Data []byte
}

// NoteSize is about what a note takes in memory.
func NoteSize(key string, data []byte) int {
	const bookkeeping = 96
	return len(key) + len(data) + bookkeeping
}

// Tuning says when a render takes its short cuts. It has no effect on the result.
type Tuning struct {
	// Large is the number of objects from which a kustomize build is split, and notes are kept.
	Large int
	// Group is the mean number of objects in a group.
	Group int
	// Overhead is what the groups may cost together, in percent of the whole build.
	Overhead int
}

// Work counts what a render could not take from its notes.
type Work struct {
	// Files counts the plain files parsed, and Documents those outlined for a split.
	Files, Documents int
	// Groups counts the groups of the builds that were split, and Built those given to kustomize.
	Groups, Built int
}
