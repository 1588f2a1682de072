package notify

import "strings"

// Text from Git or a cluster goes only in a plain_text block, in which Slack finds no markup, link or mention.
type slackMessage struct {
	// Text is what a notification shows.
	Text   string       `json:"text"`
	Blocks []slackBlock `json:"blocks"`
}

type slackBlock struct {
	Type string    `json:"type"`
	Text slackText `json:"text"`
}

type slackText struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Emoji bool   `json:"emoji"`
}

// maxSlackTextLength is Slack's limit for a section.
const maxSlackTextLength = 3000

var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func slackMessageOf(n notice) slackMessage {
	summary := n.summary()
	text := slackEscaper.Replace(strings.TrimSpace(summary + "\n" + n.details()))
	section := slackBlock{Type: "section", Text: slackText{Type: "plain_text", Text: shorten(text, maxSlackTextLength)}}
	return slackMessage{Text: slackEscaper.Replace(summary), Blocks: []slackBlock{section}}
}
