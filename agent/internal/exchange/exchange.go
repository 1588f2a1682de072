// Package exchange lets replicas that need the same answer each work out a part of it.
//
// A replica announces that it is at work on a topic by creating a Secret, and puts its part into that Secret when it is done.
// It then takes the parts of those that announced the topic at about the same time. Nothing depends on it: whoever
// misses a part, for whatever reason, works that part out alone.
package exchange

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/internal/backoff"
	"hawser.dev/hawser/internal/kube"
)

// The stored form. Another form needs another label, so that replicas of two releases do not read each other's.
const (
	topicLabel     = "hawser.dev/exchange"
	doneAnnotation = "hawser.dev/done"
	secretType     = "hawser.dev/exchange"
	dataKey        = "part"
)

const (
	// maxHeadStart is how much earlier another may have begun. So its part is hardly older than one's own.
	maxHeadStart = 10 * time.Second
	// extraPatience is how long a replica waits for the others, beyond the time that its own part took.
	extraPatience = 5 * time.Second
	pollInterval  = 250 * time.Millisecond
	// A Secret stays for as long as its part took, and this much more. One that a crash has left goes after abandonedAfter.
	linger, abandonedAfter = 30 * time.Second, time.Hour
	// maxPartSize keeps a Secret under the server's limit.
	maxPartSize = 900 << 10
)

var writeSecret = kube.WriteOptions{Manager: "hawser", Response: kube.Metadata}

// An Exchange is safe for concurrent use.
type Exchange struct {
	Client    *kube.Client
	Namespace string
	Logger    *slog.Logger
}

// Trade calls produce once, offers its part to the other replicas, and returns those of their parts that came in time.
func (e Exchange) Trade(ctx context.Context, topic string, produce func() []byte) (parts [][]byte) {
	began := time.Now()
	own, err := e.announce(ctx, topic)
	part := produce()
	if err == nil {
		took := time.Since(began)
		time.AfterFunc(took+linger, func() { e.remove(context.WithoutCancel(ctx), own.Name) })
		err = e.publish(ctx, own, part)
		var collectErr error
		parts, collectErr = e.collect(ctx, own, time.Now().Add(took+extraPatience))
		err = cmp.Or(err, collectErr)
	}
	if err != nil && ctx.Err() == nil {
		e.Logger.Warn("cannot share renders with the other replicas", "error", err)
	}
	return parts
}

func (e Exchange) announce(ctx context.Context, topic string) (*kube.Object, error) {
	digest := fmt.Sprintf("%.16x", sha256.Sum256([]byte(topic)))
	body, err := json.Marshal(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{GenerateName: "hawser-exchange-", Labels: map[string]string{topicLabel: digest}},
		Type:       secretType,
	})
	if err != nil {
		return nil, err
	}
	return kube.Decode[kube.Object](e.Client.Create(ctx, kube.Secrets.At(e.Namespace, ""), body, writeSecret))
}

// publish withdraws the announcement if there is not going to be a part, so that nobody waits for one.
func (e Exchange) publish(ctx context.Context, own *kube.Object, part []byte) (err error) {
	defer func() {
		if err != nil {
			e.remove(context.WithoutCancel(ctx), own.Name)
		}
	}()
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err = packer.Write(part)
	if err = errors.Join(err, packer.Close(), ctx.Err()); err != nil {
		return err
	}
	if packed.Len() > maxPartSize {
		return fmt.Errorf("this replica's part has %d bytes, and a Secret takes %d", packed.Len(), maxPartSize)
	}
	body, err := json.Marshal(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Name: own.Name, Labels: own.Labels, Annotations: map[string]string{doneAnnotation: "true"}},
		Type:       secretType,
		Data:       map[string][]byte{dataKey: packed.Bytes()},
	})
	if err != nil {
		return err
	}
	_, err = e.Client.Update(ctx, kube.Secrets.At(e.Namespace, own.Name), body, writeSecret)
	return err
}

// collect waits until the partners are done, or until the deadline, and reads the parts that are there.
func (e Exchange) collect(ctx context.Context, own *kube.Object, deadline time.Time) (parts [][]byte, err error) {
	isAtWork := func(other *kube.Object) bool { return other.Annotations[doneAnnotation] == "" }
	partners, err := e.partners(ctx, own)
	for err == nil && slices.ContainsFunc(partners, isAtWork) && time.Now().Before(deadline) && backoff.Sleep(ctx, pollInterval) {
		partners, err = e.partners(ctx, own)
	}
	for _, partner := range slices.DeleteFunc(partners, isAtWork) {
		part, readErr := e.read(ctx, partner.Name)
		if readErr == nil {
			parts = append(parts, part)
		}
		err = cmp.Or(err, readErr)
	}
	return parts, err
}

// partners lists the others' announcements of the same topic, and removes those of any topic that a crash has left.
// Their times are all the server's, so the replicas' clocks do not matter.
func (e Exchange) partners(ctx context.Context, own *kube.Object) (partners []*kube.Object, err error) {
	query := kube.ListOptions{Labels: topicLabel, Detail: kube.Metadata}
	_, err = e.Client.List(ctx, kube.Secrets.At(e.Namespace, ""), query, func(data []byte) error {
		other, err := kube.Decode[kube.Object](data, nil)
		if err != nil {
			return err
		}
		switch relationOf(other, own) {
		case partner:
			partners = append(partners, other)
		case abandoned:
			e.remove(ctx, other.Name)
		case unrelated:
		}
		return nil
	})
	return partners, err
}

// A relation is what one announcement is to another.
type relation int

const (
	unrelated relation = iota
	partner
	abandoned
)

func relationOf(other, own *kube.Object) relation {
	headStart := own.CreationTimestamp.Sub(other.CreationTimestamp.Time)
	switch {
	case headStart > abandonedAfter:
		return abandoned
	case other.Name != own.Name && other.Labels[topicLabel] == own.Labels[topicLabel] && headStart <= maxHeadStart:
		return partner
	}
	return unrelated
}

func (e Exchange) read(ctx context.Context, name string) ([]byte, error) {
	secret, err := kube.GetInto[corev1.Secret](ctx, e.Client, kube.Secrets.At(e.Namespace, name), kube.Full)
	if err != nil {
		return nil, err
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(secret.Data[dataKey]))
	if err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", name, err)
	}
	return io.ReadAll(unpacker)
}

// remove leaves a Secret that it cannot delete to a later trade.
func (e Exchange) remove(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, extraPatience)
	defer cancel()
	_ = e.Client.Delete(ctx, kube.Secrets.At(e.Namespace, name), nil)
}
