package diff

import (
	"encoding/json"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"sigs.k8s.io/yaml"

	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// contextLines is how many unchanged lines surround a change in a long value.
const contextLines = 2

var styles = map[Action]struct {
	sign, label string
	colour      term.Colour
}{
	Create:  {"+", "to create", term.Green},
	Change:  {"~", "to change", term.Yellow},
	Move:    {"*", "to move", term.Yellow},
	Prune:   {"-", "to prune", term.Red},
	Hold:    {"!", "held", term.Red},
	Release: {"=", "to release", term.Yellow},
	Hook:    {">", "to run", term.Faint},
}

// lineColours colours a line of a diff by its first character.
var lineColours = map[byte]term.Colour{'+': term.Green, '-': term.Red, '@': term.Bold, ' ': term.Faint}

// Summary counts the entries: "1 to create, 2 held".
func (r Report) Summary() string {
	counts := map[Action]int{}
	for _, e := range r.Entries {
		counts[e.Action]++
	}
	var parts []string
	for _, action := range actions {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[action], styles[action].label))
		}
	}
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, ", ")
}

func (r Report) title() string {
	if r.Cluster == "" {
		return r.App
	}
	return r.App + " in cluster " + r.Cluster
}

func (e Entry) heading() string {
	heading := fmt.Sprintf("%s %s", e.Action, e.Ref)
	if e.Why != "" {
		heading += " (" + e.Why + ")"
	}
	return term.Text(heading)
}

// Text returns the report for a terminal; without detail, only which objects.
func (r Report) Text(p term.Palette, detail bool) string {
	var out strings.Builder
	for _, e := range r.Entries {
		style := styles[e.Action]
		out.WriteString(p.Paint(style.colour, style.sign+" "+e.heading()) + "\n")
		if !detail {
			continue
		}
		for _, field := range e.Fields {
			for _, line := range field.Lines() {
				out.WriteString("    " + p.Paint(lineColours[line[0]], line) + "\n")
			}
		}
	}
	for _, note := range r.Notes {
		out.WriteString("Note: " + term.Text(note) + "\n")
	}
	return out.String() + p.Paint(term.Bold, term.Text(r.title())+": "+r.Summary()) + "\n"
}

// maxMarkdownLength keeps one App well inside a comment on GitHub, which takes 65,536 characters.
const maxMarkdownLength = 50_000

// Markdown returns the report for a pull request. Everything that comes from Git or a cluster is inside code or escaped.
func (r Report) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "### %s: %s\n\n", code(r.title()), r.Summary())
	for _, note := range r.Notes {
		fmt.Fprintf(&out, "> Note: %s\n\n", code(note))
	}
	for i, e := range r.Entries {
		block := e.markdown()
		if out.Len()+len(block) > maxMarkdownLength {
			block = fmt.Sprintf("- %s\n\n", code(e.heading()))
		}
		if out.Len()+len(block) > maxMarkdownLength+5_000 {
			fmt.Fprintf(&out, "And %d more.\n\n", len(r.Entries)-i)
			break
		}
		out.WriteString(block)
	}
	return out.String()
}

func code(text string) string {
	text = term.Text(text)
	ticks := fenceFor(text, "`")
	if len(ticks) > 1 {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// fenceFor lengthens a fence of backticks until the text does not contain it.
func fenceFor(text, fence string) string {
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

func (e Entry) markdown() string {
	if len(e.Fields) == 0 {
		return fmt.Sprintf("- %s\n\n", code(e.heading()))
	}
	var lines []string
	for _, f := range e.Fields {
		lines = append(lines, f.Lines()...)
	}
	body := strings.Join(lines, "\n")
	fence := fenceFor(body, "```")
	return fmt.Sprintf("<details><summary><code>%s</code></summary>\n\n%sdiff\n%s\n%s\n\n</details>\n\n",
		html.EscapeString(e.heading()), fence, body, fence)
}

// Lines returns a field's path, and a line diff of its values. Each line begins with "@", "+", "-" or a space.
func (f Field) Lines() (lines []string) {
	if f.Path != "" {
		lines = append(lines, "@@ "+term.Text(string(f.Path))+" @@")
	}
	before, after := valueLines(f.Before), valueLines(f.After)
	if slices.Equal(before, after) { // They differ in type or in a secret.
		before = []string{string(f.Before)}
		after = []string{string(f.After) + " (changed)"}
	}
	add := func(sign string, some []string) {
		for _, line := range some {
			lines = append(lines, sign+" "+term.Lines(line))
		}
	}
	for i, group := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		if i > 0 {
			add(" ", []string{"..."})
		}
		for _, op := range group {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2])
			} else {
				add("-", before[op.I1:op.I2])
				add("+", after[op.J1:op.J2])
			}
		}
	}
	return lines
}

func valueLines(value json.RawMessage) []string {
	if value == nil {
		return nil
	}
	var text string
	if json.Unmarshal(value, &text) != nil || !strings.Contains(text, "\n") {
		asYAML, _ := yaml.JSONToYAML(value)
		text = string(asYAML)
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}
