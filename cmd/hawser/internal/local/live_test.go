package local

import (
	"strings"
	"testing"

	"hawser.dev/hawser/internal/kube"
)

func TestAnAppIsShownWithoutThePasswordsInItsURLs(t *testing.T) {
	const live = `{"kind": "HawserApp", "spec": {"source": {"url": "https://bot:hush@git.example.com/shop.git"}}}`
	data, err := withoutCredentials(kube.Ref{Group: kube.Apps.Group, Kind: kube.Apps.Kind}, []byte(live))
	check(t, err)
	if got := string(data); strings.Contains(got, "hush") || !strings.Contains(got, "git.example.com/shop.git") {
		t.Errorf("got %s", got)
	}
}
