package notify

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"go.yaml.in/yaml/v3"
)

// The errors of this file reach the log and Events. They give a line and quote no value, since an address may be a secret.

const settingFields = "type, address, secretRef, events, namespaces and selector"

// plainWord matches a key that is safe to quote. With a space missing after its colon, a key holds its value too.
var plainWord = regexp.MustCompile(`^[A-Za-z_]{1,20}$`)

// ParseSettings reads the data of the Secret. It leaves the entries to be checked one by one, by NewRoute.
func ParseSettings(secret map[string][]byte) ([]Setting, error) {
	text, found := secret[settingsKey]
	if !found {
		return nil, fmt.Errorf("it has no entry %s", settingsKey)
	}
	settings, err := parseList(text)
	if err != nil {
		return nil, fmt.Errorf("read its entry %s: %w", settingsKey, err)
	}
	return settings, nil
}

// parseList joins the lists of all the YAML documents in a text.
func parseList(text []byte) (settings []Setting, err error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return settings, nil
		} else if err != nil {
			return nil, err
		}
		var entries []yaml.Node
		if list := document.Content[0]; list.Decode(&entries) != nil {
			return nil, fmt.Errorf("line %d: it must be a YAML list of receivers, each of which begins with a dash", list.Line)
		}
		for _, entry := range entries {
			setting, err := parseEntry(&entry)
			if err != nil {
				return nil, err
			}
			settings = append(settings, setting)
		}
	}
}

func parseEntry(entry *yaml.Node) (s Setting, err error) {
	if entry.Kind != yaml.MappingNode {
		return s, fmt.Errorf("line %d: a receiver must be a map, which may have %s", entry.Line, settingFields)
	}
	seen := map[string]bool{}
	for i := 0; i < len(entry.Content); i += 2 {
		key, value := entry.Content[i], entry.Content[i+1]
		if seen[key.Value] {
			return s, fmt.Errorf("line %d: %s is set twice; begin each receiver with a dash", key.Line, key.Value)
		}
		seen[key.Value] = true
		if err := s.setField(key.Value, value); err != nil {
			return s, fmt.Errorf("line %d: %w", key.Line, err)
		}
	}
	return s, nil
}

func (s *Setting) setField(name string, value *yaml.Node) error {
	var err error
	var form string
	switch name {
	case "type":
		form = "a word, such as Slack"
		err = value.Decode(&s.Type)
	case "address":
		form = "a URL"
		err = value.Decode(&s.Address)
	case "secretRef":
		form = "{name: NAME}, for a Secret in the agent's namespace"
		s.SecretRef.Name, err = parseSecretRef(value)
	case "events":
		form = "a list, such as [Sync, Health]"
		err = value.Decode(&s.Events)
	case "namespaces":
		form = "a list, such as [shop, team-*]"
		err = value.Decode(&s.Namespaces)
	case "selector":
		form = "a string, such as env=production"
		err = value.Decode(&s.Selector)
	default:
		return unknownField(name)
	}
	if err != nil {
		return fmt.Errorf("%s must be %s", name, form)
	}
	return nil
}

func parseSecretRef(value *yaml.Node) (name string, err error) {
	var ref map[string]string
	if err := value.Decode(&ref); err != nil {
		return "", err
	}
	if len(ref) != 1 || ref["name"] == "" {
		return "", errors.New("it must have a name and nothing else")
	}
	return ref["name"], nil
}

func unknownField(name string) error {
	if !plainWord.MatchString(name) {
		return fmt.Errorf("unknown field; a receiver may have %s, each with a colon and a space", settingFields)
	}
	return fmt.Errorf("unknown field %q; a receiver may have %s", name, settingFields)
}
