package notify

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"hawser.dev/hawser/api/v1alpha1"
)

func TestWhatIsWrongWithASetting(t *testing.T) {
	const at = "address: 'http://hook.example/hidden'"
	for text, want := range map[string]string{
		"- type: Slack\n  tipe: Slack":              `line 2: unknown field "tipe"`,
		"- type: Slack\n  type: Webhook":            "line 2: type is set twice",
		"- type: Slack\n  selector:\n    env: prod": "line 2: selector must be a string",
		"- type: Slack\n  namespaces: hidden":       "line 2: namespaces must be a list",
		"- type: Slack\n  secretRef: hidden":        "line 2: secretRef must be {name: NAME}",
		"- secretRef: {name: a, namespace: b}":      "line 1: secretRef must be {name: NAME}",
		"- type: Slack\n- http://hidden":            "line 2: a receiver must be a map",
		"- {type: Slack, address:http://hidden}":    "line 1: unknown field;",
		"type: Slack":                               "must be a YAML list",
		"- {type: Slack, " + at:                     "did not find expected",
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

func TestTheListIsReadHoweverItWasSaved(t *testing.T) {
	const first, second = "- type: Slack\n  secretRef:\n    name: on-call\n  events: [Sync]\n",
		"- type: Alertmanager\n  address: http://am\n  namespaces: [team-*, 123]\n  selector: env=prod\n"
	want := []Setting{
		{Notify: v1alpha1.Notify{Type: "Slack", SecretRef: v1alpha1.LocalRef{Name: "on-call"}, Events: []v1alpha1.NotifyEvent{"Sync"}}},
		{Notify: v1alpha1.Notify{Type: "Alertmanager", Address: "http://am"}, Namespaces: []string{"team-*", "123"}, Selector: "env=prod"},
	}
	windows := "\ufeff" + strings.ReplaceAll(first+second, "\n", "\r\n")
	utf16Text, _ := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(windows)))
	for name, text := range map[string]string{
		"plain":             first + second,
		"a BOM and CRLF":    windows,
		"UTF-16":            string(utf16Text),
		"several documents": "# Ours\n---\n" + first + "---\n" + second + "---\n",
	} {
		got, err := ParseSettings(map[string][]byte{settingsKey: []byte(text)})
		equal(t, name+": the error", nil, err)
		equal(t, name, want, got)
	}
}
