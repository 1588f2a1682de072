package render

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"

	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render/internal/charts"
	"hawser.dev/hawser/render/internal/child"
	"hawser.dev/hawser/render/internal/wire"
)

// release returns what the child needs to know of a chart, which excludes the credentials.
func (s Spec) release() (r wire.Release, err error) {
	h := cmp.Or(s.Helm, &Helm{})
	r = wire.Release{
		Name: cmp.Or(h.ReleaseName, s.App.Name), Namespace: cmp.Or(s.Namespace, "default"),
		Required: s.Helm != nil, ValuesFiles: h.ValuesFiles, Memory: s.Memory,
	}
	if r.Remote, err = h.remote(); r.Remote == nil && h.Chart != "" {
		r.Folder = path.Clean(strings.TrimLeft(h.Chart, "/"))
	}
	return r, err
}

// remote returns nil for a chart in the repository.
func (h *Helm) remote() (*wire.ChartRef, error) {
	_, inexact := semver.StrictNewVersion(strings.TrimPrefix(h.Version, "v"))
	inRegistry := h.Repository == "" && strings.HasPrefix(h.Chart, "oci://")
	switch {
	case h.Repository != "" && h.Chart == "":
		return nil, reason.ChartFailed.Errorf("render.helm has a repository and no chart; name one")
	case inexact != nil && (h.Repository != "" || inRegistry && h.Version != ""):
		return nil, reason.ChartFailed.Errorf("render.helm.version is %q; give an exact version, such as 1.2.3", h.Version)
	case h.Repository != "":
		return &wire.ChartRef{Repository: h.Repository, Name: h.Chart, Version: h.Version}, nil
	case inRegistry && h.Version != "":
		repository, name := path.Split(h.Chart)
		return &wire.ChartRef{Repository: strings.TrimSuffix(repository, "/"), Name: name, Version: h.Version}, nil
	case h.Version != "":
		return nil, reason.ChartFailed.Errorf("render.helm.version applies to a chart in a repository or registry; remove it, or set render.helm.repository")
	case strings.Contains(h.Chart, "://"):
		return &wire.ChartRef{URL: h.Chart}, nil
	}
	return nil, nil
}

// credentialsFor keeps the credentials from a dependency on another server.
func (h *Helm) credentialsFor(ref wire.ChartRef) map[string][]byte {
	if h == nil {
		return nil
	}
	own, ownErr := url.Parse(cmp.Or(h.Repository, h.Chart))
	asked, err := url.Parse(cmp.Or(ref.Repository, ref.URL))
	if ownErr != nil || err != nil || !strings.EqualFold(own.Host, asked.Host) || asked.Scheme == "http" && own.Scheme != "http" {
		return nil
	}
	return h.Credentials
}

// An outside answers one render's requests for what the repository does not hold.
type outside struct {
	spec          Spec
	release       wire.Release
	store         *charts.Store
	live, upgrade bool
	// known has the answers so far, so that a render that starts over does not wait for them again.
	known     map[string][]byte
	knownSize int
}

// maxKnown bounds the answers that are kept in case the render starts over.
// The one that it gave up its process for is always kept, or it might never end.
const maxKnown = 16 << 20

// answerFrom answers process, which it stops if another render needs the seat meanwhile.
func (o *outside) answerFrom(s *seat, process *child.Process) child.Outside {
	return func(ctx context.Context, r wire.Request) (data []byte, err error) {
		key, _ := json.Marshal(r) // it is all strings
		if data, ok := o.known[string(key)]; ok {
			return data, nil
		}
		s.offerDuring(func() { data, err = o.answer(ctx, r) }, process.Stop)
		if size := o.knownSize + wire.NoteSize(string(key), data); err == nil && (size <= maxKnown || !s.held) {
			o.known[string(key)], o.knownSize = data, size
		}
		return data, err
	}
}

func (o *outside) answer(ctx context.Context, r wire.Request) ([]byte, error) {
	if r.Chart != nil {
		return o.store.Fetch(ctx, charts.Ref(*r.Chart), o.spec.Helm.credentialsFor(*r.Chart))
	}
	if r.Image != "" && o.spec.Images != nil {
		o.live = true
		reference, err := o.spec.Images(ctx, r.Image)
		return []byte(reference), reason.ImageBuildFailed.Default(err)
	}
	o.live = o.live || o.spec.Cluster != nil
	if r.Lookup != nil {
		return o.lookup(ctx, *r.Lookup)
	}
	target, err := o.target(ctx)
	if err != nil {
		return nil, reason.LookupFailed.Default(err)
	}
	return json.Marshal(target)
}

func (o *outside) lookup(ctx context.Context, l wire.Lookup) ([]byte, error) {
	if o.spec.Cluster == nil {
		return nil, nil
	}
	data, err := o.spec.Cluster.Lookup(ctx, l.APIVersion, l.Kind, l.Namespace, l.Name)
	if err != nil {
		return nil, reason.LookupFailed.Default(fmt.Errorf("look up %s %s for the chart: %w", l.Kind, path.Join(l.Namespace, l.Name), err))
	}
	return data, nil
}

func (o *outside) target(ctx context.Context) (t wire.Target, err error) {
	if o.spec.Cluster == nil {
		return t, nil
	}
	if t.Version, t.APIVersions, err = o.spec.Cluster.Capabilities(ctx); err != nil {
		return t, fmt.Errorf("read the cluster's capabilities: %w", err)
	}
	if t.Installed, err = o.spec.Cluster.Installed(ctx, o.release.Namespace, o.release.Name); err != nil {
		return t, fmt.Errorf("look for the release %s: %w", o.release.Name, err)
	}
	o.upgrade = t.Installed
	return t, nil
}
