// Package programs implements --allowed-programs, which names the credential helpers
// and kubeconfig plugins that an App may have the agent run.
package programs

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"strings"

	"hawser.dev/hawser/internal/reason"
)

// Allowed holds names, which are looked for on the PATH, and absolute paths. With none, no program is allowed.
type Allowed []string

// UserVariable names the programs that the command line may run for an App, separated by commas.
const UserVariable = "HAWSER_ALLOWED_PROGRAMS"

// OfUser returns those in UserVariable.
func OfUser() Allowed {
	return strings.FieldsFunc(os.Getenv(UserVariable), func(r rune) bool { return r == ',' })
}

// namespacesVariable has patterns of the namespaces whose Apps may use UserVariable, separated by commas.
const namespacesVariable = "HAWSER_TRUSTED_NAMESPACES"

// OfUserFor is OfUser for an App in a cluster. A tenant's App gets none, since it would choose their arguments and where their tokens go.
func OfUserFor(namespace string) Allowed {
	if UserTrusts(namespace) {
		return OfUser()
	}
	return nil
}

// UserTrusts reports whether the Apps of a namespace may use what the user of the command line has: programs, and means to decrypt.
func UserTrusts(namespace string) bool {
	for pattern := range strings.SplitSeq(cmp.Or(os.Getenv(namespacesVariable), "hawser-system"), ",") {
		if matches, _ := path.Match(pattern, namespace); matches {
			return true
		}
	}
	return false
}

// Find returns the entry for a program that an App names. What is run is always the entry, never the App's own text.
func (a Allowed) Find(name string) (string, error) {
	for _, entry := range a {
		if name == entry || name == filepath.Base(entry) {
			return entry, nil
		}
	}
	return "", reason.ProgramNotAllowed.Errorf(
		"the program %.100q may run only if it is in --allowed-programs, and the App is in a trusted namespace; "+
			"on your own machine, name it in %s, and the namespace in %s", name, UserVariable, namespacesVariable)
}
