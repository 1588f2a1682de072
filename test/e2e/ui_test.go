package e2e

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path"
	"strings"
	"testing"

	"hawser.dev/hawser/internal/testenv/browser"
)

func TestUIGuardsAndRights(t *testing.T) {
	f := parallel(t)
	app := f.syncedApp(files{"key.yaml": secret("key", map[string]string{"k": "first"})}, "drift: {mode: Report}")
	f.edit("Secret", "key", "data: {k: c2Vjb25k}")
	app.waitDrift("key")
	address := uiServe(t, cluster.Kubeconfig)
	origin, appPath := "http://"+strings.Split(address, "/")[2], path.Join("api/apps", f.namespace, "app")
	suspend := address + appPath + "/suspend"

	uiWant(t, http.StatusForbidden, http.MethodGet, origin+"/"+appPath, nil)
	uiWant(t, http.StatusForbidden, http.MethodPost, origin+"/WRONG/"+appPath+"/suspend", uiHeaders{"Origin": origin})
	uiWant(t, http.StatusForbidden, http.MethodPost, suspend, uiHeaders{"Host": "example.com", "Origin": "http://example.com"})
	uiWant(t, http.StatusForbidden, http.MethodPost, suspend, uiHeaders{"Origin": "http://example.com"})
	uiWant(t, http.StatusForbidden, http.MethodPost, suspend, nil)
	uiWant(t, http.StatusNotFound, http.MethodGet, suspend, nil)
	uiWant(t, http.StatusUnprocessableEntity, http.MethodPost, address+appPath+"/confirm", uiHeaders{"Origin": origin})
	uiWant(t, http.StatusUnprocessableEntity, http.MethodPost, address+appPath+"/approve", uiHeaders{"Origin": origin})
	equal(t, "annotations after refusals", 0, len(f.mustGet("HawserApp", "app").GetAnnotations()))

	sent := uiWant(t, http.StatusOK, http.MethodGet, address+appPath, nil) +
		uiWant(t, http.StatusOK, http.MethodGet, address+appPath+"/tree", nil)
	contains(t, "the App", sent, `"path":"/data/k","wanted":"***","live":"***"`)
	for _, value := range []string{"first", "Zmlyc3Q", "second", "c2Vjb25k"} {
		lacks(t, "the App", sent, value)
	}

	// A reader of one namespace sees its Apps, and cannot act.
	address = uiServe(t, f.appReader(), "-n", f.namespace)
	firstEvent := uiWant(t, http.StatusOK, http.MethodGet, address+"api/events", nil)
	contains(t, "first event", firstEvent, `"key":"`+f.namespace+`/app"`, "namespace "+f.namespace)
	ownOrigin := uiHeaders{"Origin": "http://" + strings.Split(address, "/")[2]}
	refusal := uiWant(t, http.StatusForbidden, http.MethodPost, address+appPath+"/suspend", ownOrigin)
	contains(t, "refusal", refusal, "cannot patch")
}

// uiServe runs `hawser ui` until the test ends, and returns the address that it prints.
func uiServe(t *testing.T, kubeconfig string, flags ...string) string {
	t.Helper()
	cmd := exec.CommandContext(context.Background(), binary, append([]string{"ui", "--kubeconfig", kubeconfig}, flags...)...)
	cmd.SysProcAttr = agentAttributes
	return browser.Serve(t, cmd)
}

type uiHeaders map[string]string

// uiWant wants a status code, and returns the first line of the answer.
func uiWant(t *testing.T, code int, method, url string, headers uiHeaders) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), *waitTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, url, http.NoBody)
	check(t, err)
	request.Host = headers["Host"]
	request.Header.Set("Origin", headers["Origin"])
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	line, err := bufio.NewReader(response.Body).ReadString('\n')
	if !errors.Is(err, io.EOF) {
		check(t, err)
	}
	equal(t, fmt.Sprintf("status of %s %s %v (%s)", method, url, headers, line), code, response.StatusCode)
	return line
}

// checkThePageKnowsWhatNeedsApprove needs the policy for approvers, under which the account deployer may only edit Apps.
func (f *fixture) checkThePageKnowsWhatNeedsApprove() {
	editor, err := cluster.KubeconfigFor(f.kubectl("create", "token", "deployer"))
	check(f.t, err)
	address := uiServe(f.t, editor, "-n", f.namespace)
	var shown struct{ Off map[string]string }
	answer := uiWant(f.t, http.StatusOK, http.MethodGet, address+path.Join("api/apps", f.namespace, "always"), nil)
	check(f.t, json.Unmarshal([]byte(answer), &shown))
	for _, action := range []string{"approve", "rollback", "confirm"} {
		contains(f.t, "why "+action+" is off", shown.Off[action], "you lack the verb approve")
	}
	equal(f.t, "why suspend is off", "", shown.Off["suspend"])
	equal(f.t, "annotations after the dry runs", 0, len(f.mustGet("HawserApp", "always").GetAnnotations()))
}
