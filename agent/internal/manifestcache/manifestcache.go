// Package manifestcache keeps an App's applied objects on disk, so that comparing and
// repairing them needs neither Git, a render, nor memory. Objects can be
// Secrets, so a file is encrypted under a key that is never on disk. It is a
// cache: a file that is missing or damaged reads as empty.
package manifestcache

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/klauspost/compress/flate"

	"hawser.dev/hawser/apply"
)

// A File holds one App's objects, or a part of them.
type File struct {
	Path string
	// Key has 32 bytes.
	Key []byte
}

// Objects are an App's objects, each with the digest that it was recorded under.
type Objects map[apply.Ref]Object

// An Object is a manifest and its digest.
type Object struct {
	apply.Object
	Digest string
}

func (f File) cipher() (cipher.AEAD, error) {
	block, err := aes.NewCipher(f.Key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Read returns the stored objects, or none if the file is missing, damaged or under another key.
func (f File) Read() Objects {
	sealed, readErr := os.ReadFile(f.Path)
	aead, keyErr := f.cipher()
	if readErr != nil || keyErr != nil {
		return Objects{}
	}
	plain, err := aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return Objects{}
	}
	objects := Objects{}
	if err := gob.NewDecoder(flate.NewReader(bytes.NewReader(plain))).Decode(&objects); err != nil {
		return Objects{}
	}
	return objects
}

// compressors are reused, since each allocates about a megabyte.
var compressors = sync.Pool{New: func() any {
	w, _ := flate.NewWriter(nil, flate.BestSpeed)
	return w
}}

// Write replaces the stored objects. A reader sees all of the old ones, or all of the new.
func (f File) Write(objects Objects) error {
	var plain bytes.Buffer
	zip := compressors.Get().(*flate.Writer)
	defer compressors.Put(zip)
	zip.Reset(&plain)
	aead, keyErr := f.cipher()
	encodeErr := gob.NewEncoder(zip).Encode(objects)
	closeErr := zip.Close()
	mkdirErr := os.MkdirAll(filepath.Dir(f.Path), 0o700)
	if err := errors.Join(keyErr, encodeErr, closeErr, mkdirErr); err != nil {
		return fmt.Errorf("cache objects: %w", err)
	}
	temporary := f.Path + ".new"
	if err := os.WriteFile(temporary, aead.Seal(nil, nil, plain.Bytes(), nil), 0o600); err != nil {
		return fmt.Errorf("cache objects: %w", err)
	}
	return os.Rename(temporary, f.Path)
}
