package kube

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/client-go/rest"
)

func TestOnlyALogMayBeLongerThanAnAnswer(t *testing.T) {
	long := bytes.Repeat([]byte("a line\n"), 1<<20)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(long) }))
	defer server.Close()
	client, err := ConnectUntrusted(&rest.Config{Host: server.URL}, nil)
	if err != nil {
		t.Fatal(err)
	}

	log, err := client.Log(t.Context(), "shop", "web", LogOptions{Follow: true})
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = log.Close() }()
	if read, err := io.Copy(io.Discard, log); err != nil || read != int64(len(long)) {
		t.Errorf("read %d of %d bytes of a log: %v", read, len(long), err)
	}
	if _, err := client.Get(t.Context(), Pods.At("shop", "log"), Full); !errors.Is(err, ErrTooLarge) {
		t.Errorf("a Pod that is named log: got %v", err)
	}
}
