package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
	"hawser.dev/hawser/cmd/hawser/internal/term"
	"hawser.dev/hawser/internal/revision"
)

type statusFlags struct {
	choice *appChoice
	filter statusFilter
	watch  bool
	format outputFormat
}

func newStatusCommand() *cobra.Command {
	f := &statusFlags{}
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show Apps at a glance, and what to do about those that are not Ready",
		Long: `Show the Apps of a namespace, or one App in detail. For each that is not Ready,
say why, and what to do next. If the cause is in a child, or in an App that it waits
for, that App is named. The exit code is 0 whatever their state.

The detail has the plan that waits for approval, and the time at which a soak ends
or a window opens. It ends with the last lines of the log that explains a failure,
read with your own rights. With -o or --watch, no log is read.

If no agent is running, the state of every App is NoAgent. With -o, its conditions
Ready, Healthy and Drifted are then Unknown.`,
		Example: "  hawser status -A --needs-attention\n  hawser status -l team=shop\n  hawser status hawser-system/shop --watch",
		RunE:    f.run,
	}
	f.choice = addAppChoice(cmd, addClusterFlags(cmd))
	f.choice.allByDefault = true
	cmd.ValidArgsFunction = completeAppNames(f.choice.cluster)
	f.filter.addFlags(cmd.Flags())
	cmd.Flags().BoolVarP(&f.watch, "watch", "w", false, "show each change, until interrupted")
	addOutputFlag(cmd, &f.format)
	return cmd
}

// A statusPrinter prints the Apps of a query: a table, or the detail of the one that it names.
type statusPrinter struct {
	cmd     *cobra.Command
	session session
	query   operate.Query
	filter  statusFilter
	format  outputFormat
	// find has the Apps that advice may lead to.
	find operate.Lookup
}

func (f *statusFlags) run(cmd *cobra.Command, args []string) error {
	if len(args) == 1 && args[0] == "" { // Scripts pass a variable that may be empty.
		args = nil
	}
	if len(args) > 0 && f.filter != (statusFilter{}) {
		return errors.New("--pinned and --needs-attention narrow a list: leave out the name")
	}
	s, query, err := f.choice.connect(cmd, args)
	if err != nil {
		return err
	}
	apps, err := s.find(cmd.Context(), query)
	if err != nil {
		return err
	}
	if len(apps) == 0 {
		cmd.PrintErrln(term.Lines(s.noApps(cmd.Context(), query)))
	}
	p := statusPrinter{cmd: cmd, session: s, query: query, filter: f.filter, format: f.format}
	if f.watch {
		return p.watch()
	}
	apps = s.apps().Qualify(cmd.Context(), apps...)
	p.find = s.apps().Lookup(cmd.Context(), apps...)
	if p.format != "" {
		printAgentNote(cmd, apps...)
	}
	if err := p.print(apps); err != nil || query.Name == "" || p.format != "" {
		return err
	}
	out := cmd.OutOrStdout()
	_, err = io.WriteString(out, statusLog(cmd.Context(), s.apps(), p.find, apps[0], term.PaletteFor(out)))
	return err
}

// print takes the query's Apps, and prints those that the filter keeps.
func (p statusPrinter) print(apps []*v1alpha1.HawserApp) error {
	out := p.cmd.OutOrStdout()
	kept := p.filter.keep(apps)
	switch {
	case p.format != "" && p.query.Name != "":
		return p.format.write(out, statusObject(kept[0]))
	case p.format != "":
		return p.format.write(out, statusList(kept))
	case len(apps) == 0:
		return nil
	case len(kept) == 0:
		printNote(p.cmd, "%s", p.filter.noneKept(p.query))
		return nil
	}
	_, err := io.WriteString(out, p.text(kept))
	return err
}

// statusObject returns an App as kubectl would print it: with its apiVersion and kind, and without managed fields.
// It leaves out the credentials in its URLs too.
func statusObject(app *v1alpha1.HawserApp) v1alpha1.HawserApp {
	object := *operate.WithoutCredentials(app)
	object.APIVersion = v1alpha1.GroupVersion.String()
	object.Kind = v1alpha1.Kind
	object.ManagedFields = nil
	return object
}

func statusList(apps []*v1alpha1.HawserApp) v1alpha1.HawserAppList {
	list := v1alpha1.HawserAppList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, Items: []v1alpha1.HawserApp{}}
	for _, app := range apps {
		list.Items = append(list.Items, statusObject(app))
	}
	return list
}

func (p statusPrinter) text(apps []*v1alpha1.HawserApp) string {
	palette := term.PaletteFor(p.cmd.OutOrStdout())
	if p.query.Name != "" {
		return statusDetail(apps[0], p.find.Advise(apps[0])).format(palette)
	}
	var advice strings.Builder
	var agentRows textTable // What is wrong with the agent is said once, and not for each App.
	table := textTable{plainCells("NAMESPACE", "NAME", "STATE", "HEALTH", "DRIFTED", "OBJECTS", "COMMIT", "REVISION")}
	for _, app := range apps {
		table = append(table, statusRow(app))
		if operate.State(app) == operate.StateNoAgent {
			agentRows = statusAdvice(p.find.Advise(app))
			continue
		}
		if rows := statusAgentNote(app); rows != nil {
			agentRows = rows
		}
		if rows := append(statusAdvice(p.find.Advise(app)), statusPin(app)...); rows != nil {
			heading := palette.Paint(term.Bold, term.Text(fullName(app)))
			fmt.Fprintf(&advice, "\n%s\n%s", heading, rows.format(palette))
		}
	}
	if agentRows != nil {
		advice.WriteString("\n" + agentRows.format(palette))
	}
	if p.query.Namespace != "" {
		table = table.withoutFirstColumn()
	}
	return table.format(palette) + advice.String()
}

func statusRow(app *v1alpha1.HawserApp) []tableCell {
	drifted := tableCell{text: fmt.Sprint(app.Status.DriftCount)}
	if app.Status.DriftCount > 0 {
		drifted.colour = term.Yellow
	} else if operate.Condition(app, v1alpha1.ConditionDrifted).Status != metav1.ConditionFalse {
		drifted = stateCell("")
	}
	return []tableCell{
		{text: app.Namespace},
		{text: app.Name},
		stateCell(operate.State(app)),
		stateCell(statusHealth(app)),
		drifted,
		{text: fmt.Sprint(app.Status.Objects)},
		{text: statusCommit(app)},
		{text: cmp.Or(revisionText(app.Status.Revision, app.Status.Chart), "-")},
	}
}

func statusHealth(app *v1alpha1.HawserApp) string {
	if operate.State(app) == operate.StateNoAgent || operate.Condition(app, v1alpha1.ConditionHealthy).Status == metav1.ConditionUnknown {
		return string(metav1.ConditionUnknown)
	}
	return string(app.Status.Health)
}

// statusAgentNote has a row if it cannot be told whether an agent is running. That none is, statusAdvice says.
func statusAgentNote(app *v1alpha1.HawserApp) textTable {
	if operate.State(app) == operate.StateNoAgent {
		return nil
	}
	return statusField("Note:", operate.AgentNote(app))
}

func statusCommit(app *v1alpha1.HawserApp) string {
	commit := cmp.Or(revision.ShortCommit(app.Status.Commit), "-")
	if app.Status.Pinned {
		commit += " (pinned)"
	}
	return commit
}

// statusField returns a row for each line of the texts, with the label on the first. With no text it returns no row.
func statusField(label string, texts ...string) (rows textTable) {
	for line := range strings.Lines(strings.Join(texts, "\n")) {
		rows = append(rows, []tableCell{{text: label, colour: term.Faint}, {text: strings.TrimSuffix(line, "\n")}})
		label = ""
	}
	return rows
}

func statusAdvice(advice operate.Advice) textTable {
	return append(statusField("Why:", advice.Why), statusField("Next:", advice.Next)...)
}

// statusPin has a row for a pinned App. Such an App can be Ready for months, while it takes no commit.
func statusPin(app *v1alpha1.HawserApp) textTable {
	pin := operate.PinOf(app)
	if pin == "" {
		return nil
	}
	text := "to " + revision.ShortCommit(pin)
	if since := app.Status.PinnedSince; since != nil {
		text += ", since " + localTime(*since)
	}
	return statusField("Pinned:", fmt.Sprintf("%s; it takes no commit until hawser resume %s -n %s", text, app.Name, app.Namespace))
}

func statusDetail(app *v1alpha1.HawserApp, advice operate.Advice) textTable {
	s := app.Status
	table := statusField("App:", fullName(app))
	table = append(table, []tableCell{{text: "State:", colour: term.Faint}, stateCell(operate.State(app))})
	for _, rows := range []textTable{
		statusAdvice(advice),
		statusPin(app),
		statusAgentNote(app),
		statusField("Waits:", statusWaits(app)),
		statusField("Plan:", statusPlan(s.Plan)...),
		statusField("Failed:", statusRolledBack(s.RolledBack)),
		statusField("Running:", operate.RunningStage(app)),
		statusField("Steps:", stepLines(s.Steps)...),
		statusField("Source:", operate.Source(app)),
		statusField("Revision:", revisionText(s.Revision, s.Chart)),
		statusField("Commit:", statusCommit(app)),
		statusField("Images:", operate.DescribeImages(s.Images)...),
		statusField("Attempted:", statusAttempted(s)),
		statusField("Objects:", fmt.Sprint(s.Objects)),
		statusField("Health:", statusHealth(app)),
		statusField("Unhealthy:", truncatedList(s.Unhealthy, s.UnhealthyCount, statusUnhealthy)...),
		statusDrift(s),
		statusField("Held:", heldLines(s.HeldPrune)...),
		statusField("Warnings:", s.Warnings...),
	} {
		table = append(table, rows...)
	}
	return table
}

// statusWaits gives the times of a wait. What the App waits for is in its advice.
func statusWaits(app *v1alpha1.HawserApp) string {
	switch s := app.Status; {
	case app.Suspended():
	case s.Window != nil:
		return fmt.Sprintf("until %s, for window %q", localTime(s.Window.Until), s.Window.Name)
	case s.Plan != nil:
		return fmt.Sprintf("since %s, for approval", localTime(s.Plan.Since))
	case s.Promotion != nil && s.Promotion.Until != nil:
		return fmt.Sprintf("until %s, for the soak to end", localTime(*s.Promotion.Until))
	}
	return ""
}

func statusPlan(plan *v1alpha1.Plan) []string {
	if plan == nil {
		return nil
	}
	return append([]string{operate.DescribePlan(plan)}, planLines(plan)...)
}

func statusRolledBack(r *v1alpha1.RolledBack) string {
	if r == nil {
		return ""
	}
	return fmt.Sprintf("%s, rolled back to revision %s at %s", operate.DescribeRevision(r.Revision, r.Commit, nil), r.To, localTime(r.Time))
}

func statusAttempted(s v1alpha1.Status) string {
	if s.AttemptedCommit == s.Commit {
		return ""
	}
	return revision.ShortCommit(s.AttemptedCommit)
}

func statusUnhealthy(u v1alpha1.Unhealthy) string {
	return fmt.Sprintf("%s is %s: %s", objectName(u.ObjectRef), u.State, u.Message)
}
