// Package notify tells receivers of changes in the state of Apps.
//
// A [Tracker] turns one App's successive statuses into Changes. Git hosts get some of
// those as commit statuses, which the App sends through a [Queue] of its own.
//
// The other receivers can be shared by many Apps, so they are reached through a [Hub]. It keeps
// a channel for each receiver, which decides what to send and when: chat.go for Slack
// and the operator's webhooks, and alerts.go for Alertmanager. Both make one of all the failures that have one cause.
// An App's own webhook gets each change by itself, through direct.go.
//
// A [Fleet] feeds a Hub of its own, for the receivers that the operator has set for all Apps.
package notify
