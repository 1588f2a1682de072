package main

import (
	"io"
	"strings"
	"unicode/utf8"

	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
)

// A tableCell is text, and its colour if any.
type tableCell struct {
	text   string
	colour term.Colour
}

func plainCells(texts ...string) (cells []tableCell) {
	for _, text := range texts {
		cells = append(cells, tableCell{text: text})
	}
	return cells
}

// stateCell colours an App's state, a health or a sync's result.
func stateCell(state string) tableCell {
	switch state {
	case "":
		return tableCell{text: "-", colour: term.Faint}
	case operate.StateReady, operate.Succeeded:
		return tableCell{text: state, colour: term.Green}
	case operate.StateSuspended, operate.OutcomeApplied, "Pending", "Deleting", "Progressing", "Updating",
		"Waiting", "DependencyNotReady", "WindowClosed", "PruneHeld", "Cancelled",
		"AwaitingApproval", "AwaitingPromotion", "AwaitingParent":
		return tableCell{text: state, colour: term.Yellow}
	}
	return tableCell{text: state, colour: term.Red}
}

// A textTable aligns its columns itself, since text/tabwriter counts colour codes as width.
type textTable [][]tableCell

func (t textTable) format(palette term.Palette) string {
	widths := map[int]int{}
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(term.Text(cell.text)))
		}
	}
	var out strings.Builder
	for _, row := range t {
		out.WriteString(formatTableRow(row, widths, palette) + "\n")
	}
	return out.String()
}

func (t textTable) withoutFirstColumn() (rest textTable) {
	for _, row := range t {
		rest = append(rest, row[1:])
	}
	return rest
}

func formatTableRow(row []tableCell, widths map[int]int, palette term.Palette) string {
	var line strings.Builder
	for i, cell := range row {
		text := term.Text(cell.text)
		gap := strings.Repeat(" ", widths[i]-utf8.RuneCountInString(text)+2)
		if cell.colour != "" && text != "" {
			text = palette.Paint(cell.colour, text)
		}
		line.WriteString(text + gap)
	}
	return strings.TrimRight(line.String(), " ")
}

func (t textTable) write(w io.Writer) error {
	_, err := io.WriteString(w, t.format(term.PaletteFor(w)))
	return err
}
