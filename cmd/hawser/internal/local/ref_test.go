package local

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"hawser.dev/hawser/internal/kube"
)

func TestWhichKindANameMeans(t *testing.T) {
	resource := func(group, version, kind, plural string) kube.Resource {
		return kube.Resource{GroupVersionKind: schema.GroupVersionKind{Group: group, Version: version, Kind: kind}, Plural: plural}
	}
	served := []kube.Resource{
		resource("knative.dev", "v1", "Service", "services"), resource("", "v1", "Service", "services"),
		resource("a.io", "v1", "Gateway", "gateways"), resource("a.io", "v2", "Gateway", "gateways"),
		resource("b.io", "v1", "Gateway", "gateways"),
	}
	for _, c := range []struct{ name, ofApp, want string }{
		{name: "service", want: "Service"},
		{name: "Services", ofApp: "Service.knative.dev", want: "Service.knative.dev"},
		{name: "gateway.a.io", want: "Gateway.a.io"},
		{name: "gateway", want: "gateway could be Gateway.a.io or Gateway.b.io"},
		{name: "gadget", want: "the cluster has no kind gadget"},
	} {
		match, err := matchKind(c.name, served, []string{c.ofApp})
		got := match.GroupKind().String()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
