package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/install"
)

const trustRemedy = "Add --service-account, or create the App in a namespace of the agent's --trusted-namespaces, " +
	"which is " + install.Namespace + " by default."

// checkTrust refuses an App that the agent is known to answer with NotTrusted. If that cannot be told, it says what the App needs.
func (f *createFlags) checkTrust(cmd *cobra.Command, s session) error {
	if f.spec.Target.ServiceAccount != "" {
		return nil
	}
	switch install.TrustOf(cmd.Context(), s.client, s.namespace) {
	case install.Trusted:
	case install.TrustUnknown:
		f.noteTrust(cmd, s.namespace)
	case install.NotTrusted:
		problem := "the App would be NotTrusted: it has no ServiceAccount, and the agent does not trust namespace " + s.namespace
		if !f.allowUntrusted && !f.spec.Suspend { // A suspended App is often edited before it is resumed.
			return fmt.Errorf("nothing was created, since %s\n%s To create it as it is, add --allow-untrusted", problem, trustRemedy)
		}
		printNote(cmd, "Note: %s. %s", problem, trustRemedy)
	}
	return nil
}

// noteTrust is for when the agent's flags are not known. The namespace is empty for an export that names none.
func (f *createFlags) noteTrust(cmd *cobra.Command, namespace string) {
	if f.spec.Target.ServiceAccount == "" && namespace != install.Namespace {
		printNote(cmd, "Note: the App has no ServiceAccount, so it will be NotTrusted unless the agent trusts %s. If it does not: %s",
			cmp.Or(namespace, "its namespace"), trustRemedy)
	}
}
