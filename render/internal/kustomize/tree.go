package kustomize

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"path"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"hawser.dev/hawser/render/internal/document"
)

const rootDir = "/level-0"

// A tree is the file system of one group, of which a build calls only CleanedAbs
// and ReadFile. Names are numbered within the group, so that no other affects them.
type tree struct {
	filesys.FileSystem
	// contents are all that the build can read, and determine their own names.
	contents [][]byte
	files    map[string][]byte
	levels   []*level
	copies   map[*level]*types.Kustomization
}

func newTree(root *level, entries []*entry) (*tree, error) {
	t := &tree{files: map[string][]byte{}, copies: map[*level]*types.Kustomization{}}
	t.folder(root)
	for _, e := range entries {
		t.folder(e.level)
		e.write(t.copies[e.level], t)
	}
	for _, l := range t.levels {
		text, err := json.Marshal(t.copies[l])
		if err != nil {
			return nil, err
		}
		t.put(path.Join("/", t.copies[l].MetaData.Name, "kustomization.yaml"), document.JSONAsYAML(text))
	}
	return t, nil
}

// folder returns the path of a level's copy from any other. The copy bears its folder's name, which also keeps it from being empty.
func (t *tree) folder(l *level) string {
	if t.copies[l] == nil {
		t.copies[l] = shared(&l.source)
		t.copies[l].MetaData = &types.ObjectMeta{Name: fmt.Sprint("level-", len(t.levels))}
		t.levels = append(t.levels, l)
	}
	return "../" + t.copies[l].MetaData.Name
}

// file adds a file, and returns its path.
func (t *tree) file(text []byte) string {
	name := fmt.Sprint("/file-", len(t.contents))
	t.put(name, text)
	return name
}

func (t *tree) put(name string, text []byte) {
	t.files[name], t.contents = text, append(t.contents, text)
}

// CleanedAbs implements filesys.FileSystem. Kustomize asks it only of folders.
func (t *tree) CleanedAbs(dir string) (filesys.ConfirmedDir, string, error) {
	return filesys.ConfirmedDir(path.Clean(dir)), "", nil
}

// ReadFile implements filesys.FileSystem.
func (t *tree) ReadFile(name string) ([]byte, error) {
	if text, ok := t.files[name]; ok {
		return text, nil
	}
	return nil, fs.ErrNotExist
}
