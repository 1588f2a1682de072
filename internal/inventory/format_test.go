package inventory_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"

	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/revision"
)

// Inventories like this one are in people's clusters, so the file never
// changes. A field that is added later gets a file of its own.
const (
	pinnedFile        = "testdata/version-1.inventory"
	withSerialFile    = "testdata/version-1-serial.inventory"
	withHistoryFile   = "testdata/version-1-history.inventory"
	withLockFile      = "testdata/version-1-lock.inventory"
	withEphemeralFile = "testdata/version-1-ephemeral.inventory"
	withAppliedAtFile = "testdata/version-1-applied-at.inventory"
	layeredFile       = "testdata/version-2.inventory"
)

const firstLine = "hawser-inventory 1\n"

var web = kube.Ref{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

func pinnedState() *inventory.State {
	return &inventory.State{
		Cluster: "5d0c7a52-6f0e-4b53-9a51-0c3e1f1b7d11", Digest: "sha256:0123456789abcdef",
		Count: 2, Completed: 4, Settled: true, IgnoreRules: "b5bb9d80",
		Hold:     &inventory.Hold{Token: "9f2c41", Reason: "it takes a Namespace", Set: "7d865e95"},
		Revision: pinnedRevision(8), Done: pinnedRevision(7), Salt: []byte("salt"), PreDelete: true, Namespaces: []string{"shop"},
		ChartState:   json.RawMessage(`{"secret.yaml":"random"}`),
		RenderRecord: json.RawMessage(`{"commit":"0123456789abcdef0123456789abcdef01234567"}`),
		Entries: map[kube.Ref]inventory.Entry{
			web: {
				Baseline: inventory.Baseline{
					UID: "0b6f3c1e-8a57-4f0c-b7d2-3e9a1c5d7f20", ResourceVersion: "4711", Generation: 3, Fingerprint: "bf07a7fb",
				},
				Digest: "aec07064", Pending: true, PruneState: inventory.Unpruned, Keep: true, Expires: true, Waits: true, Replicas: "3",
				Replacing: inventory.Held, Collides: true, Ignored: true, Hook: true, DeletionPhase: -2, Level: 1,
			},
			{Kind: "Namespace", Name: "shop"}:                                {PruneState: inventory.Held},
			{Kind: "Service", Namespace: "shop", Name: "web"}:                {PruneState: inventory.Offered},
			{Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}: {PruneState: inventory.Confirmed},
			{Kind: "ConfigMap", Namespace: "shop", Name: "settings"}:         {},
		},
	}
}

// stateWithSerial adds the fields that came with State.Serial.
func stateWithSerial() *inventory.State {
	state := pinnedState()
	state.Serial = 12
	state.Source = "3f1a9c0b7d2e4f68"
	state.Inherited = 3
	state.FollowUp = true
	state.Rewound = true
	state.ChartConfirmed = "b41d07c9e"
	state.Hold.Provisional = true
	entry := state.Entries[web]
	entry.Suspicion = "a file is blank"
	entry.Postponed = true
	entry.Optional = true
	entry.Adopted = true
	entry.Inherited = true
	entry.Unlabelled = true
	state.Entries[web] = entry
	return state
}

// stateWithHistory adds State.History.
func stateWithHistory() *inventory.State {
	state := stateWithSerial()
	state.History = revision.History{
		Entries: []revision.Entry{
			{
				ID: "7c1f0e52", Commit: "0123456789abcdef0123456789abcdef01234567", Definition: "5f2b8e01c4d7a963",
				SpecDigest:  "e3a1b7c90d52f846",
				Chart:       revision.Chart{Name: "web", Version: "1.2.3", Digest: "sha256:9d4e"},
				Fingerprint: revision.Fingerprint{Objects: "a41c", Inputs: "b52d"}, Idle: true,
			},
			{ID: "1b9d44a0", Commit: "89abcdef0123456789abcdef0123456789abcdef", Definition: "5f2b8e01c4d7a963"},
		},
		LastReady:   "1b9d44a0",
		Rejected:    []revision.Fingerprint{{Objects: "c63e", Inputs: "d74f"}},
		Admitted:    revision.Admission{Objects: "a41c", Job: "e850", Deletions: []string{"2f7a"}},
		Approvals:   3,
		Offered:     []string{"5f2b8e01c4d7a963"},
		Definitions: map[string]revision.Definition{"5f2b8e01c4d7a963": `{"path":"shop"}`},
	}
	return state
}

// stateWithLock adds the fields that came with revision.Entry.Lock.
func stateWithLock() *inventory.State {
	state := stateWithHistory()
	state.History.Entries[0].Lock = `{"4be1f07a92c3d568":"1.2.3"}`
	state.PostDelete = inventory.PostDeleteWaits
	state.Hold.Minor = true
	entry := state.Entries[web]
	entry.Stayed = "spec.clusterIP: None"
	entry.Versions = "6c2f91d04ab7e358"
	state.Entries[web] = entry
	return state
}

// stateWithEphemeral adds Entry.Ephemeral.
func stateWithEphemeral() *inventory.State {
	state := stateWithLock()
	entry := state.Entries[web]
	entry.Ephemeral = true
	state.Entries[web] = entry
	return state
}

// stateWithAppliedAt adds Baseline.AppliedAt.
func stateWithAppliedAt() *inventory.State {
	state := stateWithEphemeral()
	entry := state.Entries[web]
	entry.AppliedAt = 1790000100
	state.Entries[web] = entry
	return state
}

func pinnedRevision(number int) inventory.Revision {
	return inventory.Revision{
		Number: number, Digest: "f1d2d2f9", Checked: true, Retries: map[string]int{"batch/Job shop/migrate": 1},
		Hooks: map[string]inventory.HookRun{
			"PreSync batch/Job shop/migrate": {Since: 1790000000, UID: "7c0e", Done: true, Failure: "the Job failed", CleanedUp: true},
		},
	}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func unzipped(t testing.TB, stored []byte) string {
	t.Helper()
	body, found := bytes.CutPrefix(stored, []byte(firstLine))
	if !found {
		t.Fatalf("the inventory begins with %.20q", stored)
	}
	return string(must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(body)))(t)))(t))
}

func zipped(text []byte) []byte {
	stored := bytes.NewBufferString(firstLine)
	zip, _ := gzip.NewWriterLevel(stored, gzip.NoCompression)
	_, _ = zip.Write(text)
	_ = zip.Close()
	return stored.Bytes()
}

func TestVersionOneIsReadAndWrittenAsPinned(t *testing.T) {
	for file, state := range map[string]*inventory.State{
		pinnedFile: pinnedState(), withSerialFile: stateWithSerial(), withHistoryFile: stateWithHistory(), withLockFile: stateWithLock(),
		withEphemeralFile: stateWithEphemeral(), withAppliedAtFile: stateWithAppliedAt(),
	} {
		stored := must(os.ReadFile(file))(t)
		if diff := cmp.Diff(state, must(inventory.Decode(stored))(t)); diff != "" {
			t.Errorf("%s, read (-want +got):\n%s", file, diff)
		}
		// The compressed bytes may differ between releases of Go.
		if diff := cmp.Diff(unzipped(t, stored), unzipped(t, must(inventory.Encode(state))(t))); diff != "" {
			t.Errorf("%s, written (-want +got):\n%s", file, diff)
		}
	}
}

func TestVersionTwoIsReadAsPinned(t *testing.T) {
	want := &inventory.State{Serial: 7, Settled: true, Entries: map[kube.Ref]inventory.Entry{
		{Kind: "ConfigMap", Name: "same"}:    {Digest: "b"},
		{Kind: "ConfigMap", Name: "changed"}: {Digest: "new"},
		{Kind: "ConfigMap", Name: "added"}:   {Pending: true},
	}}
	if diff := cmp.Diff(want, must(inventory.Decode(must(os.ReadFile(layeredFile))(t)))(t)); diff != "" {
		t.Error(diff)
	}
}

func TestThePinnedInventorySetsEveryField(t *testing.T) {
	state := stateWithAppliedAt()
	for _, value := range []any{*state, web, state.Entries[web], state.History.Current()} {
		wantSet(t, reflect.TypeOf(value).Name(), reflect.ValueOf(value))
	}
}

func wantSet(t *testing.T, path string, value reflect.Value) {
	t.Helper()
	if value.IsZero() {
		t.Errorf("no stored inventory pins %s", path)
		return
	}
	value = reflect.Indirect(value)
	if value.Kind() == reflect.Struct {
		for i := range value.NumField() {
			wantSet(t, path+"."+value.Type().Field(i).Name, value.Field(i))
		}
	}
}

func TestANewerVersionIsNotTakenForDamage(t *testing.T) {
	for _, stored := range []string{"hawser-inventory 3\nanything", "hawser-inventory 10"} {
		_, err := inventory.Decode([]byte(stored))
		if reason.Of(err) != reason.InventoryTooNew || errors.Is(err, inventory.ErrDamaged) {
			t.Errorf("Decode(%q) = %v", stored, err)
		}
	}
}

func TestDamageIsNeverReadAsAnInventory(t *testing.T) {
	stored := must(os.ReadFile(pinnedFile))(t)
	damaged := map[string][]byte{
		"version 0": []byte("hawser-inventory 0\n"), "no JSON": zipped([]byte("{")),
		"no name": zipped([]byte(`{"objects":[{"kind":"Secret"}]}`)),
	}
	for n := range stored {
		damaged["the first "+strconv.Itoa(n)+" bytes"] = stored[:n]
	}
	layered := must(os.ReadFile(layeredFile))(t)
	for n := range layered {
		damaged["the first "+strconv.Itoa(n)+" bytes of version 2"] = layered[:n]
	}
	for name, data := range damaged {
		if _, err := inventory.Decode(data); !errors.Is(err, inventory.ErrDamaged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

// FuzzDecode also tries each input as the JSON inside, which the checksum would keep it from.
func FuzzDecode(f *testing.F) {
	stored := must(os.ReadFile(pinnedFile))(f)
	layered := must(os.ReadFile(layeredFile))(f)
	for _, seed := range []string{string(stored), unzipped(f, stored), string(layered), "null", `{"objects":[null]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		wantRefusedOrStable(t, data)
		wantRefusedOrStable(t, zipped(data))
	})
}

func wantRefusedOrStable(t *testing.T, data []byte) {
	t.Helper()
	state, err := inventory.Decode(data)
	if errors.Is(err, inventory.ErrDamaged) || err != nil && reason.Of(err) == reason.InventoryTooNew {
		return
	}
	first := must(inventory.Encode(must(state, err)(t)))(t)
	again := must(inventory.Decode(first))(t)
	if !reflect.DeepEqual(state.Entries, again.Entries) || !bytes.Equal(first, must(inventory.Encode(again))(t)) {
		t.Errorf("writing and reading changes %s", unzipped(t, first))
	}
}
