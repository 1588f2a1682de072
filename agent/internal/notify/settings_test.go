package notify

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhatIsWrongWithASetting(t *testing.T) {
	const at = "address: 'http://hook.example/hidden'"
	for text, want := range map[string]string{
		"type: Slack":                               "must be a YAML list",
		"- {type: Slack, " + at:                     "line 1",
		"- {type: Slack, url: hidden}":              `unknown field "url"`,
		"- {type: GitHub, " + at + "}":              "type must be Alertmanager, Slack or Webhook",
		"- {type: Slack}":                           "give an http or https URL as address",
		"- {type: Slack, address: hidden}":          "give an http or https URL as address",
		"- {type: Webhook, " + at + "}":             "set secretRef",
		"- {type: Webhook, secretRef: {name: key}}": "add the entry token to Secret key",
		"- {type: Alertmanager, events: [Drift]}":   `event "Drift" is not one of [Sync Health]`,
		"- {type: Slack, namespaces: ['[']}":        `namespaces "["`,
		"- {type: Slack, selector: 'a b'}":          "selector: ",
	} {
		settings, err := ParseSettings(map[string][]byte{settingsKey: []byte(text)})
		if err == nil {
			_, err = NewRoute(settings[0], nil)
		}
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "hidden") {
			t.Errorf("%s: got %q, want %q and no address", text, got, want)
		}
	}
	_, err := ParseSettings(map[string][]byte{"receivers.yaml": nil})
	equal(t, "under another key", "it has no entry receivers", fmt.Sprint(err))
}
