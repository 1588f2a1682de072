package local

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"

	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/render"
)

// Checkout writes the files of a Git ref into a temporary folder, which done removes.
// It touches neither the work tree at root nor its index.
func Checkout(ctx context.Context, root, ref string) (dir string, done func(), err error) {
	scratch, err := os.MkdirTemp("", "hawser-base-")
	if err != nil {
		return "", nil, err
	}
	dir = filepath.Join(scratch, "files")
	done = func() { _ = os.RemoveAll(scratch) }
	for _, args := range [][]string{
		{"read-tree", "--end-of-options", ref + "^{tree}"},
		{"checkout-index", "--all", "--prefix=" + dir + "/"},
	} {
		git := exec.CommandContext(ctx, "git", args...)
		git.Dir = root
		git.Env = append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(scratch, "index"))
		if out, err := git.CombinedOutput(); err != nil {
			done()
			return "", nil, fmt.Errorf("read %s with git: %w: %s", ref, err, bytes.TrimSpace(out))
		}
	}
	return dir, done, os.MkdirAll(dir, 0o700)
}

// A Side is one side of a comparison: an App at one commit. Files is nil if the App does not exist there.
type Side struct {
	Files     fs.FS
	Spec      render.Spec
	Placement engine.Placement
}

func (s Side) render(ctx context.Context, pool *render.Pool) (*render.Result, error) {
	if s.Files == nil {
		return &render.Result{}, nil
	}
	s.Spec.ListSecrets = true
	return pool.Render(ctx, s.Files, s.Spec)
}

// rendersLike reports whether head is sure to render as s did, because its settings and all the files that were read are the same.
func (s Side) rendersLike(rendered *render.Result, head Side) bool {
	return head.Files != nil &&
		reflect.DeepEqual(s.Spec, head.Spec) &&
		reflect.DeepEqual(s.Placement, head.Placement) &&
		rendered.Reads.Unchanged(head.Files)
}

// A Comparison is what two renders of one App have given.
type Comparison struct {
	Before, After *render.Result
	// Changes is nil if the change touches nothing that the App reads.
	Changes *Changes
}

// Between compares two renders. It renders only once if the change touches nothing that the App reads.
func Between(ctx context.Context, pool *render.Pool, base, head Side) (Comparison, error) {
	var notes []string
	before, err := base.render(ctx, pool)
	switch {
	case ctx.Err() != nil:
		return Comparison{}, context.Cause(ctx)
	case err != nil:
		before = &render.Result{}
		if reason.Of(err) != reason.PathNotFound {
			notes = append(notes, "the base does not render, so everything shows as new: "+err.Error())
		}
	case base.rendersLike(before, head):
		return Comparison{Before: before, After: before}, nil
	}
	head.Spec.Memory = before.Memory
	versions := engine.VersionsOf(before.Remotes) // What changes elsewhere meanwhile is no part of the difference.
	for _, policy := range head.Spec.ImagePolicies {
		if !slices.ContainsFunc(base.Spec.ImagePolicies, func(was render.ImagePolicy) bool { return reflect.DeepEqual(was, policy) }) {
			delete(versions, policy.Remote().ID())
		}
	}
	head.Spec.Remotes.Version = func(r render.Remote) string { return versions[r.ID()] }
	after, err := head.render(ctx, pool)
	if err != nil {
		return Comparison{}, err
	}
	changes, err := changesBetween(placedResult{base.Placement, before}, placedResult{head.Placement, after})
	if err != nil {
		return Comparison{}, err
	}
	changes.notes = slices.Concat(notes, after.Warnings, changes.notes)
	return Comparison{Before: before, After: after, Changes: changes}, nil
}
