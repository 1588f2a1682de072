package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"hawser.dev/hawser/api/v1alpha1"
	"hawser.dev/hawser/cmd/hawser/internal/operate"
)

// splitAppName reads NAME or NAMESPACE/NAME. The flag is the value of -n, which the result takes if the argument has no namespace.
func splitAppName(arg, flag string) (namespace, name string, err error) {
	namespace, name, isQualified := strings.Cut(arg, "/")
	if !isQualified {
		namespace = flag
		name = arg
	}
	switch {
	case name == "" || strings.Contains(name, "/") || (isQualified && namespace == ""):
		return "", "", fmt.Errorf("read App name %q: expected NAME or NAMESPACE/NAME", arg)
	case flag != "" && flag != namespace:
		return "", "", fmt.Errorf("%s is not in namespace %s, which -n names: give the namespace once", arg, flag)
	}
	return namespace, name, nil
}

// connectTo is connect for a command about one App, given as NAME or NAMESPACE/NAME. The session is in that App's namespace.
func (f *clusterFlags) connectTo(arg string) (s session, name string, err error) {
	chosen := *f
	chosen.namespace, name, err = splitAppName(arg, f.namespace)
	if err != nil {
		return s, "", err
	}
	s, err = chosen.connect()
	return s, name, err
}

// apps returns the client for the session's Apps.
func (s session) apps() operate.Client { return operate.Client{Kube: s.client} }

// in returns the same connection for another namespace.
func (s session) in(namespace string) session {
	s.namespace = namespace
	return s
}

// getApp reads an App of the session's namespace. If there is none of that name, the error says where there is one.
func (s session) getApp(ctx context.Context, name string) (*v1alpha1.HawserApp, error) {
	app, err := s.apps().Get(ctx, s.namespace, name)
	if !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return app, err
	}
	hint := s.apps().Elsewhere(ctx, operate.Query{Namespace: s.namespace, Name: name})
	if hint != "" && apierrors.IsNotFound(err) { // The hint takes the place of the error's own advice.
		err = fmt.Errorf("there is no App %q in namespace %s", name, s.namespace)
	}
	return nil, withHint(err, hint)
}

// An appChoice holds the flags by which a command takes several Apps in place of a name.
type appChoice struct {
	cluster            *clusterFlags
	selector           string
	all, allNamespaces bool
	// allByDefault is for a command that only shows Apps, and shows all of them if none is named.
	allByDefault bool
}

// addAppChoice adds -l, --all and -A.
func addAppChoice(cmd *cobra.Command, cluster *clusterFlags) *appChoice {
	c := addAppChoiceInNamespace(cmd, cluster)
	cmd.Flags().BoolVarP(&c.allNamespaces, "all-namespaces", "A", false, "take the Apps from every namespace")
	return c
}

// addAppChoiceInNamespace leaves out -A.
func addAppChoiceInNamespace(cmd *cobra.Command, cluster *clusterFlags) *appChoice {
	c := &appChoice{cluster: cluster}
	cmd.Flags().StringVarP(&c.selector, "selector", "l", "", "take the Apps whose labels match `SELECTOR`, such as team=shop,tier!=db")
	cmd.Flags().BoolVar(&c.all, "all", false, "take all the Apps of the namespace")
	cmd.MarkFlagsMutuallyExclusive("selector", "all")
	return c
}

// isSet reports whether the flags ask for several Apps.
func (c *appChoice) isSet(cmd *cobra.Command) bool {
	return cmd.Flags().Changed("selector") || c.all || c.allNamespaces
}

// check returns an error unless the arguments and flags choose Apps in exactly one way.
func (c *appChoice) check(cmd *cobra.Command, args []string) error {
	hasSelector := cmd.Flags().Changed("selector")
	switch {
	case len(args) == 1 && c.allNamespaces:
		return fmt.Errorf("look for %q in one namespace: use -n or NAMESPACE/NAME, not -A", args[0])
	case len(args) > 0 && (hasSelector || c.all):
		return errors.New("give a name, -l or --all, and only one of them")
	case len(args) > 1, len(args) == 0 && !hasSelector && !c.all && !c.allByDefault:
		return fmt.Errorf("name one App, or choose several with -l or --all: %s", cmd.UseLine())
	case hasSelector && strings.TrimSpace(c.selector) == "": // It may be a shell variable that was not set.
		return errors.New("the selector of -l is empty: for every App, use --all")
	case c.allNamespaces && c.cluster.namespace != "" && !c.allByDefault:
		return errors.New("give -n or -A, and only one of them")
	}
	return nil
}

// connect returns what the arguments and flags ask for. It sends no request.
func (c *appChoice) connect(cmd *cobra.Command, args []string) (s session, q operate.Query, err error) {
	if err := c.check(cmd, args); err != nil {
		return s, q, err
	}
	q.Labels, err = labels.Parse(c.selector)
	if err != nil {
		return s, q, fmt.Errorf("read selector %q: %w", c.selector, err)
	}
	if len(args) == 1 {
		s, q.Name, err = c.cluster.connectTo(args[0])
	} else {
		s, err = c.cluster.connect()
	}
	if !c.allNamespaces {
		q.Namespace = s.namespace
	}
	return s, q, err
}

// find reads the Apps that a query asks for. A name must exist, but anything else may match none.
func (s session) find(ctx context.Context, q operate.Query) ([]*v1alpha1.HawserApp, error) {
	if q.Name != "" {
		app, err := s.getApp(ctx, q.Name)
		return []*v1alpha1.HawserApp{app}, err
	}
	apps, err := s.apps().Select(ctx, q)
	if apierrors.IsForbidden(err) {
		err = withHint(err, s.apps().Elsewhere(ctx, q))
	}
	return apps, err
}

// noApps says that a query has found nothing, and where it would.
func (s session) noApps(ctx context.Context, q operate.Query) string {
	return strings.TrimSpace(fmt.Sprintf("There are no %s.\n%s", q, s.apps().Elsewhere(ctx, q)))
}

func withHint(err error, hint string) error {
	if hint == "" {
		return err
	}
	return fmt.Errorf("%w\n%s", err, hint)
}

// chosenApps are the Apps that a command is to work on. There is at least one.
type chosenApps struct {
	session
	list []*v1alpha1.HawserApp
	// byName is true if the user named the App. Output then has its plain form, which does not say which App each part is about.
	byName bool
}

// read returns the Apps that the arguments and flags choose, and notes it if no agent is running for them. It fails if there is none.
func (c *appChoice) read(cmd *cobra.Command, args []string) (chosenApps, error) {
	chosen, err := c.readQuietly(cmd, args)
	if err == nil {
		printAgentNote(cmd, chosen.apps().Qualify(cmd.Context(), chosen.list...)...)
	}
	return chosen, err
}

// readQuietly is read without the note.
func (c *appChoice) readQuietly(cmd *cobra.Command, args []string) (chosenApps, error) {
	s, q, err := c.connect(cmd, args)
	if err != nil {
		return chosenApps{}, err
	}
	apps, err := s.find(cmd.Context(), q)
	if err != nil {
		return chosenApps{}, err
	}
	if len(apps) == 0 {
		return chosenApps{}, withHint(fmt.Errorf("there are no %s", q), s.apps().Elsewhere(cmd.Context(), q))
	}
	return chosenApps{session: s, list: apps, byName: q.Name != ""}, nil
}

// each runs a function for one App after the other. Among several, one that fails is reported at once, and does not stop the
// rest. The result is then an error that counts them, or errNo if that is all that went wrong.
func (c chosenApps) each(cmd *cobra.Command, run func(*v1alpha1.HawserApp) error) error {
	if c.byName {
		return run(c.list[0])
	}
	var answer error
	failed := 0
	for _, app := range c.list {
		switch err := run(app); {
		case cmd.Context().Err() != nil:
			return cmd.Context().Err()
		case errors.Is(err, errNo):
			answer = errNo
		case err != nil:
			failed++
			printError(cmd.ErrOrStderr(), fmt.Errorf("%s: %w", fullName(app), err))
		}
	}
	if failed > 0 {
		return fmt.Errorf("it failed for %d of %d Apps", failed, len(c.list))
	}
	return answer
}

// label returns what to put before a line about an App, so that it is clear which of several is meant.
func (c chosenApps) label(app *v1alpha1.HawserApp) string {
	if c.byName {
		return ""
	}
	return fullName(app) + ": "
}

func fullName(app *v1alpha1.HawserApp) string { return app.Namespace + "/" + app.Name }
