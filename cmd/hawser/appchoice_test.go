package main

import (
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestSplitAppName(t *testing.T) {
	for _, c := range []struct{ arg, flag, want string }{
		{"web", "", " web <nil>"},
		{"web", "shop", "shop web <nil>"},
		{"shop/web", "", "shop web <nil>"},
		{"shop/web", "shop", "shop web <nil>"},
		{"shop/web", "other", "give the namespace once"},
		{"", "", "expected NAME or"},
		{"/web", "", "expected NAME or"},
		{"shop/", "", "expected NAME or"},
		{"a/b/c", "", "expected NAME or"},
	} {
		if got := fmt.Sprintln(splitAppName(c.arg, c.flag)); !strings.Contains(got, c.want) {
			t.Errorf("%q with -n %q: got %q, want %q", c.arg, c.flag, got, c.want)
		}
	}
}

func TestAnUnclearChoiceOfAppsIsRefusedBeforeAnyRequest(t *testing.T) {
	for line, want := range map[string]string{
		"suspend":                            "name one App, or choose several",
		"suspend -A":                         "name one App, or choose several",
		"suspend a b":                        "name one App, or choose several",
		"suspend a --all":                    "only one of them",
		"suspend a -l b=c":                   "only one of them",
		"suspend --all -l b=c":               "none of the others can be",
		"suspend --all -A -n shop":           "give -n or -A",
		"suspend --selector=":                "is empty",
		"suspend -l a=b=(":                   "read selector",
		"status a -A":                        "not -A",
		"status a --pinned":                  "leave out the name",
		"delete --all -A":                    "unknown shorthand flag",
		"sync --all --path .":                "does not go with",
		"diff --all --path .":                "does not go with",
		"diff --all -A --allowed-programs x": "none of the others can be",
		"sync --all -A --allowed-programs x": "none of the others can be",
		"rollback --all":                     "unknown flag",
		"create a/b -n c --url u":            "give the namespace once",
		"approve shop/web -n other ":         "give the namespace once",
	} {
		root := newRootCommand()
		root.SetOut(io.Discard)
		root.SetArgs(append(strings.Fields(line), "--kubeconfig", "absent"))
		if got := fmt.Sprint(root.ExecuteContext(t.Context())); !strings.Contains(got, want) {
			t.Errorf("hawser %s: got %q, want %q", line, got, want)
		}
	}
}
