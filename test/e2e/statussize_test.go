package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestStatusStaysSmallWhenHundredsOfObjectsFailDriftOrAreHeld(t *testing.T) {
	f := parallel(t)
	// The names alone take more room than the status may.
	const objects, most = 200, 40 << 10
	all := func(data string) files {
		documents := make([]string, objects)
		for i := range documents {
			documents[i] = configMapOf(fmt.Sprintf("cm-%0240d", i), data)
		}
		return files{"all.yaml": strings.Join(documents, "\n---\n")}
	}
	app := f.syncedApp(all("a: b").with(numbered(1)), reportOnly)
	wantSmall := func(when string) {
		t.Helper()
		status, err := json.Marshal(f.mustGet("HawserApp", app.name).Object["status"])
		check(t, err)
		if len(status) > most {
			t.Errorf("the status has %d bytes when objects %s", len(status), when)
		}
	}

	f.commit(all("'a b': c"))
	app.waitFailed("InvalidObject")
	app.waitEvent("InvalidObject")
	wantSmall("fail")

	app.waitHeld(f.commit(files{"all.yaml": removed}))
	equal(t, "held objects", fmt.Sprint(objects), f.field("HawserApp", app.name, "status.heldPrune.count"))
	wantSmall("are held")
	equal(t, "objects to review", objects, strings.Count(f.hawser(2, "confirm", "app"), "\n  ConfigMap "))

	app.waitSynced(f.commit(all("a: b")))
	f.kubectl("delete", "--raw", "/api/v1/namespaces/"+f.namespace+"/configmaps")
	app.wait("all to be missing", func(s status) bool { return s.DriftCount == objects+1 && s.UnhealthyCount == objects+1 })
	wantSmall("drift")
}
