package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"hawser.dev/hawser/cmd/hawser/internal/install"
)

const trustRemedy = "Add --service-account, or create the App in a namespace of the agent's --trusted-namespaces, " +
	"which is " + install.Namespace + " by default."

// warnIfUntrusted says so if the agent is known to answer the App with NotTrusted. If that cannot be told, it says what the App needs.
// It refuses nothing, since a script may create an App first, and then give it a ServiceAccount or have its namespace trusted.
func (f *createFlags) warnIfUntrusted(cmd *cobra.Command, s session) {
	if f.spec.Target.ServiceAccount != "" {
		return
	}
	switch install.TrustOf(cmd.Context(), s.client, s.namespace) {
	case install.Trusted:
	case install.TrustUnknown:
		f.noteTrust(cmd, s.namespace)
	case install.NotTrusted:
		printNote(cmd, "Warning: the App will be NotTrusted, and apply nothing: it has no ServiceAccount, "+
			"and the agent does not trust namespace %s. %s", s.namespace, trustRemedy)
	}
}

// noteTrust is for when the agent's flags are not known. The namespace is empty for an export that names none.
func (f *createFlags) noteTrust(cmd *cobra.Command, namespace string) {
	if f.spec.Target.ServiceAccount == "" && namespace != install.Namespace {
		printNote(cmd, "Note: the App has no ServiceAccount, so it will be NotTrusted unless the agent trusts %s. If it does not: %s",
			cmp.Or(namespace, "its namespace"), trustRemedy)
	}
}
