package inventory_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	typed "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"hawser.dev/hawser/internal/inventory"
	"hawser.dev/hawser/internal/kube"
	"hawser.dev/hawser/internal/ownership"
	"hawser.dev/hawser/internal/reason"
	"hawser.dev/hawser/internal/testenv/controlplane"
)

const manyEntries = 25_000

// A fixture is a namespace that holds one owner's inventory.
type fixture struct {
	*testing.T
	client    *kube.Client
	secrets   typed.SecretInterface
	namespace string
	requests  *requestLog
}

// A requestLog holds the methods of the inventory's requests.
type requestLog struct {
	next    http.RoundTripper
	methods []string
	// before, if set, is called with each request.
	before func(*http.Request)
}

func (l *requestLog) RoundTrip(request *http.Request) (*http.Response, error) {
	l.methods = append(l.methods, request.Method)
	if l.before != nil {
		l.before(request)
	}
	return l.next.RoundTrip(request)
}

func connect(t *testing.T, cluster *controlplane.Cluster) (*kube.Client, *requestLog) {
	log, config := &requestLog{}, rest.CopyConfig(cluster.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		log.next = next
		return log
	})
	return must(kube.Connect(config))(t), log
}

var owner = ownership.Owner{Instance: "default", Namespace: "team", Name: "shop"}

func TestSecrets(t *testing.T) {
	cluster := must(controlplane.Start(t.Context(), controlplane.Options{}))(t)
	t.Cleanup(cluster.Stop)
	core := must(typed.NewForConfig(cluster.Config))(t)
	for name, test := range map[string]func(fixture){
		"large": storesALargeInventoryInChunks, "stale": refusesAStaleWriter,
		"incomplete": replacesAnIncompleteInventory, "newer": refusesANewerVersion, "base": keepsItsBaseThroughSmallChanges,
		"names": neverReusesTheNameOfABase, "overtaken": readsAgainIfAWriterOvertakesIt,
	} {
		t.Run(name, func(t *testing.T) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
			must(core.Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}))(t)
			client, requests := connect(t, cluster)
			test(fixture{T: t, client: client, requests: requests, secrets: core.Secrets(name), namespace: name})
		})
	}
}

// entries compress no better than real ones.
func entries(n int, seed string) map[kube.Ref]inventory.Entry {
	all := map[kube.Ref]inventory.Entry{}
	for i := range n {
		noise := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, seed, i)))
		all[kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: fmt.Sprint("cm-", i)}] = inventory.Entry{
			Baseline: inventory.Baseline{UID: types.UID(noise[:32]), ResourceVersion: fmt.Sprint(i)}, Digest: noise[32:],
		}
	}
	return all
}

func (s fixture) newInventory() *inventory.Inventory {
	return inventory.New(inventory.NewSecrets(s.client, s.namespace, owner))
}

func (s fixture) trySave(inv *inventory.Inventory, all map[kube.Ref]inventory.Entry) error {
	s.Helper()
	session := must(inv.Open(s.Context()))(s)
	defer session.Close()
	session.State().Entries = maps.Clone(all)
	return session.Save(s.Context())
}

// save writes as a newly started agent does, and reads back as another.
func (s fixture) save(all map[kube.Ref]inventory.Entry) {
	s.Helper()
	if err := s.trySave(s.newInventory(), all); err != nil {
		s.Fatal(err)
	}
	s.wantEntries(all)
}

func (s fixture) wantEntries(want map[kube.Ref]inventory.Entry) {
	s.Helper()
	if got := must(s.newInventory().Load(s.Context()))(s).Entries; !reflect.DeepEqual(want, got) {
		s.Fatalf("read %d entries that are not the %d written", len(got), len(want))
	}
}

func (s fixture) list(selector string) []corev1.Secret {
	s.Helper()
	return must(s.secrets.List(s.Context(), metav1.ListOptions{LabelSelector: selector}))(s).Items
}

func (s fixture) chunks() []corev1.Secret { return s.list("hawser.dev/inventory-chunk") }

func (s fixture) wantSecrets(want int) {
	s.Helper()
	if got := len(s.list("")); got != want {
		s.Errorf("%d Secrets, want %d", got, want)
	}
}

func storesALargeInventoryInChunks(s fixture) {
	s.save(entries(manyEntries, "first"))
	chunks, size := s.chunks(), 0
	for _, chunk := range chunks {
		size += len(chunk.Data["inventory"])
		if chunk.Immutable == nil || !*chunk.Immutable {
			s.Errorf("chunk %s can be changed", chunk.Name)
		}
	}
	if size <= corev1.MaxSecretSize {
		s.Fatalf("the chunks hold %d bytes, which one Secret could", size)
	}

	s.save(entries(manyEntries, "second"))
	s.wantSecrets(1 + len(chunks))

	s.save(entries(1, "small"))
	s.wantSecrets(1)

	s.save(entries(manyEntries, "third"))
	if err := s.newInventory().Delete(s.Context()); err != nil {
		s.Fatal(err)
	}
	s.wantSecrets(0)
}

func keepsItsBaseThroughSmallChanges(s fixture) {
	const size = 6000
	all := entries(size, "first")
	s.save(all)
	chunk := s.chunks()[0]
	wantBase := func(what string, isSame bool) {
		s.Helper()
		if now := s.chunks(); len(now) != 1 || (now[0].UID == chunk.UID) != isSame {
			s.Errorf("after %s there are %d chunks, and the base is the same one: %v", what, len(now), !isSame)
		}
	}

	// One writer changes, removes and adds entries, and then takes a removal back.
	inv := s.newInventory()
	must(inv.Load(s.Context()))(s)
	removed := kube.Ref{Kind: "ConfigMap", Namespace: "shop", Name: "cm-100"}
	for _, change := range []func(){
		func() { maps.Copy(all, entries(10, "second")) },
		func() { delete(all, removed) },
		func() { all[kube.Ref{Kind: "Secret", Name: "new"}] = inventory.Entry{Pending: true} },
		func() { all[removed] = entries(size, "first")[removed] },
	} {
		change()
		s.requests.methods = nil
		if err := s.trySave(inv, all); err != nil {
			s.Fatal(err)
		}
		if got := strings.Join(s.requests.methods, " "); got != "GET PUT" {
			s.Errorf("a small change cost %s, want a list of the chunks and a write of the head", got)
		}
		s.wantEntries(all)
	}
	wantBase("small changes", true)

	if err := s.secrets.Delete(s.Context(), chunk.Name, metav1.DeleteOptions{}); err != nil {
		s.Fatal(err)
	}
	if err := s.trySave(inv, all); err != nil {
		s.Fatal(err)
	}
	s.wantEntries(all)

	chunk = s.chunks()[0]
	maps.Copy(all, entries(size/2, "third"))
	s.save(all)
	wantBase("a large change", false)
}

func neverReusesTheNameOfABase(s fixture) {
	s.save(entries(6000, "first"))
	first := s.chunks()[0].Name
	s.save(entries(6000, "second"))
	s.save(entries(6000, "first"))
	if s.chunks()[0].Name == first {
		s.Error("a late deletion of the first base would delete this one")
	}
}

func readsAgainIfAWriterOvertakesIt(s fixture) {
	s.save(entries(6000, "first"))
	chunk, second := s.chunks()[0].Name, entries(6000, "second")
	s.requests.before = func(request *http.Request) {
		if strings.HasSuffix(request.URL.Path, chunk) {
			s.requests.before = nil
			s.save(second)
		}
	}
	s.wantEntries(second)
}

func refusesAStaleWriter(s fixture) {
	s.save(entries(1, "first"))
	stale := s.newInventory()
	must(stale.Load(s.Context()))(s)
	s.save(entries(2, "second"))

	if err := s.trySave(stale, entries(manyEntries, "stale")); reason.Of(err) != reason.InventoryUnavailable {
		s.Fatalf("a stale write gave %v", err)
	}

	s.wantEntries(entries(2, "second"))
	if err := s.trySave(stale, entries(3, "read again")); err != nil {
		s.Fatal(err)
	}
	s.wantSecrets(1)
}

func replacesAnIncompleteInventory(s fixture) {
	s.save(entries(manyEntries, "first"))
	if err := s.secrets.Delete(s.Context(), s.chunks()[0].Name, metav1.DeleteOptions{}); err != nil {
		s.Fatal(err)
	}

	session := must(s.newInventory().Open(s.Context()))(s)
	defer session.Close()
	if n, damage := len(session.State().Entries), session.Damage(); n != 0 || !errors.Is(damage, inventory.ErrDamaged) {
		s.Errorf("read %d entries with damage %v", n, damage)
	}

	s.save(entries(1, "second"))
	s.wantSecrets(1)
}

func refusesANewerVersion(s fixture) {
	s.save(entries(1, "first"))
	for _, data := range []map[string][]byte{
		{"format": []byte("3"), "elsewhere": []byte("anything")},
		{"inventory": []byte("hawser-inventory 3\nanything")},
	} {
		head := s.list("")[0]
		head.Data = data
		version := must(s.secrets.Update(s.Context(), &head, metav1.UpdateOptions{}))(s).ResourceVersion

		inv := s.newInventory()
		if _, err := inv.Load(s.Context()); reason.Of(err) != reason.InventoryTooNew {
			s.Errorf("reading %q gave %v", data, err)
		}
		if inv.SaveChartState(s.Context(), []byte("{}"), "") == nil || s.list("")[0].ResourceVersion != version {
			s.Errorf("%q was overwritten", data)
		}
	}
}
