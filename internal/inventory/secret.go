package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
)

// The stored form of an inventory's Secrets.
const (
	headPrefix = "hawser-"
	headLabel  = "hawser.dev/inventory"
	chunkLabel = "hawser.dev/inventory-chunk"
	secretType = "hawser.dev/inventory"
	formatKey  = "format"
	dataKey    = "inventory"
	chunksKey  = "chunks"

	// chunkSize keeps a Secret well under the server's limit of 1 MiB.
	chunkSize = 512 << 10
)

var writeSecret = kube.WriteOptions{Manager: "hawser", Response: kube.Metadata}

// Secrets stores an inventory in a Secret named hawser-ID, the head. A large one is put
// in immutable chunks first, so that one write of the head switches over.
type Secrets struct {
	client    *kube.Client
	namespace string
	owner     ownership.Owner
	chunked   bool         // chunks may exist, so a save has to look for unused ones
	batch     *BatchReader // may be nil
	exists    bool         // as far as is known, so that a read is worth batching
}

// NewSecrets returns the store of an owner's inventory in a namespace.
func NewSecrets(client *kube.Client, namespace string, owner ownership.Owner) *Secrets {
	return &Secrets{client: client, namespace: namespace, owner: owner}
}

// Secrets returns the store of an inventory. Once it is known or expected to exist, its reads are batched.
func (s *BatchReader) Secrets(owner ownership.Owner, expected bool) *Secrets {
	return &Secrets{client: s.client, namespace: s.namespace, owner: owner, batch: s, exists: expected}
}

func (s *Secrets) readHead(ctx context.Context) (*corev1.Secret, error) {
	if s.batch != nil && s.exists {
		if head := s.batch.find(ctx, s.owner.ID()); head != nil {
			return head, nil
		}
	}
	head, err := kube.GetInto[corev1.Secret](ctx, s.client, s.head(), kube.Full)
	s.exists = err == nil
	return head, err
}

func (s *Secrets) head() kube.ObjectKey {
	return kube.Secrets.At(s.namespace, headPrefix+s.owner.ID())
}

// Load implements Store.
func (s *Secrets) Load(ctx context.Context) ([]byte, string, error) {
	data, version, err := s.loadOnce(ctx)
	// A writer deletes the old chunks once it has switched over. So one is only lost if the same head still names it.
	for tried := ""; errors.Is(err, ErrDamaged) && version != tried; {
		tried = version
		data, version, err = s.loadOnce(ctx)
	}
	return data, version, err
}

func (s *Secrets) loadOnce(ctx context.Context) ([]byte, string, error) {
	head, err := s.readHead(ctx)
	if kube.IsGone(err, s.head()) {
		return nil, "", nil
	} else if err != nil {
		return nil, "", err
	}
	version, _ := strconv.Atoi(string(head.Data[formatKey]))
	if err := checkVersion(version); err != nil {
		return nil, "", err
	}
	chunks := strings.Fields(string(head.Data[chunksKey]))
	s.chunked = s.chunked || len(chunks) > 0
	data, err := s.appendChunks(ctx, slices.Clip(head.Data[dataKey]), chunks)
	return data, head.ResourceVersion, err
}

func (s *Secrets) appendChunks(ctx context.Context, data []byte, names []string) ([]byte, error) {
	for _, name := range names {
		at := kube.Secrets.At(s.namespace, name)
		chunk, err := kube.GetInto[corev1.Secret](ctx, s.client, at, kube.Full)
		if kube.IsGone(err, at) {
			return nil, fmt.Errorf("%w: its part %s is missing", ErrDamaged, name)
		} else if err != nil {
			return nil, err
		}
		data = append(data, chunk.Data[dataKey]...)
	}
	return data, nil
}

// Save implements Store.
func (s *Secrets) Save(ctx context.Context, data []byte, version string) (string, error) {
	head, chunks := s.layOut(data)
	s.chunked = s.chunked || len(chunks) > 0
	unused, err := s.createChunks(ctx, chunks)
	if err != nil {
		return "", err
	}
	next, err := s.writeHead(ctx, head, version)
	s.exists = s.exists || err == nil
	if err == nil && s.chunked {
		// Chunks that a failure leaves behind go with the next write.
		s.chunked = s.deleteChunks(ctx, unused) != nil || len(chunks) > 0
	}
	return next, err
}

// layOut divides the bytes among Secrets. A base has chunks of its own, which stay the same for as long as it does.
func (s *Secrets) layOut(data []byte) (head *corev1.Secret, chunks []*corev1.Secret) {
	changing, base := cutBase(data)
	format := plainVersion
	if base != nil {
		format = layeredVersion
	}
	head = s.secret(s.head().Name, headLabel, format, changing)
	parts := slices.Collect(slices.Chunk(base, chunkSize))
	if len(changing) > chunkSize {
		delete(head.Data, dataKey)
		parts = append(slices.Collect(slices.Chunk(changing, chunkSize)), parts...)
	}

	var names []string
	for _, part := range parts {
		chunk := s.secret(fmt.Sprintf("%s-%.8x", s.head().Name, sha256.Sum256(part)), chunkLabel, format, part)
		chunk.Immutable = new(true)
		chunks = append(chunks, chunk)
		names = append(names, chunk.Name)
	}
	if len(names) > 0 {
		head.Data[chunksKey] = []byte(strings.Join(names, "\n"))
	}
	return head, chunks
}

func (s *Secrets) secret(name, label string, format int, data []byte) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{
			Name: name, Namespace: s.namespace,
			Labels:      map[string]string{label: s.owner.ID()},
			Annotations: map[string]string{ownership.OwnerAnnotation: s.owner.String()},
		},
		Type: secretType,
		Data: map[string][]byte{formatKey: []byte(strconv.Itoa(format)), dataKey: data},
	}
}

// createChunks creates those that are absent, and returns the names of the others that exist.
// It asks the server each time, so that a chunk which someone has deleted comes back.
func (s *Secrets) createChunks(ctx context.Context, chunks []*corev1.Secret) (unused []string, err error) {
	if !s.chunked {
		return nil, nil
	}
	existing, err := s.listChunks(ctx)
	if err != nil {
		return nil, err
	}
	for _, chunk := range chunks {
		if slices.Contains(existing, chunk.Name) {
			continue
		}
		if _, err := s.put(ctx, s.client.Create, chunk); err != nil && !apierrors.IsAlreadyExists(err) {
			return nil, err
		}
	}
	return slices.DeleteFunc(existing, func(name string) bool {
		return slices.ContainsFunc(chunks, func(chunk *corev1.Secret) bool { return chunk.Name == name })
	}), nil
}

// writeHead writes the head if it is as it was read. One that was deleted meanwhile is made again.
func (s *Secrets) writeHead(ctx context.Context, head *corev1.Secret, version string) (string, error) {
	if version != "" {
		head.ResourceVersion = version
		if next, err := s.put(ctx, s.client.Update, head); !kube.IsGone(err, s.head()) {
			return next, err
		}
		head.ResourceVersion = ""
	}
	return s.put(ctx, s.client.Create, head)
}

type writeRequest func(context.Context, kube.ObjectKey, []byte, kube.WriteOptions) ([]byte, error)

func (s *Secrets) put(ctx context.Context, send writeRequest, secret *corev1.Secret) (string, error) {
	body, err := json.Marshal(secret)
	if err != nil {
		return "", err
	}
	answer, err := kube.Decode[kube.Object](send(ctx, kube.Secrets.At(s.namespace, secret.Name), body, writeSecret))
	if err != nil {
		return "", err
	}
	return answer.ResourceVersion, nil
}

func (s *Secrets) listChunks(ctx context.Context) (names []string, err error) {
	query := kube.ListOptions{Labels: chunkLabel + "=" + s.owner.ID(), Detail: kube.Metadata}
	_, err = s.client.List(ctx, kube.Secrets.At(s.namespace, ""), query, func(data []byte) error {
		chunk, err := kube.Decode[kube.Object](data, nil)
		if err == nil {
			names = append(names, chunk.Name)
		}
		return err
	})
	return names, err
}

func (s *Secrets) deleteChunks(ctx context.Context, names []string) error {
	for _, name := range names {
		if err := s.remove(ctx, kube.Secrets.At(s.namespace, name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Secrets) remove(ctx context.Context, at kube.ObjectKey) error {
	if err := s.client.Delete(ctx, at, nil); !kube.IsGone(err, at) {
		return err
	}
	return nil
}

// Delete implements Store.
func (s *Secrets) Delete(ctx context.Context) error {
	if err := s.remove(ctx, s.head()); err != nil {
		return err
	}
	names, err := s.listChunks(ctx)
	if err != nil {
		return err
	}
	return s.deleteChunks(ctx, names)
}
