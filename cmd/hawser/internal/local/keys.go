package local

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"hawser.dev/hawser/internal/engine"
	"hawser.dev/hawser/internal/programs"
	"hawser.dev/hawser/render"
)

// withholdKeys keeps the user's means to decrypt from a tenant's App. Its files could hold another's encrypted
// Secret, which a dry run would send to the tenant's cluster, or name a Vault for the key service to send its token to.
func withholdKeys(ctx context.Context, r *Run, spec *render.Spec) {
	isOwnFolder := r.commit == "" && !r.isBystander
	if isOwnFolder || programs.UserTrusts(r.App.Namespace) {
		return
	}
	spec.KeyService = ""
	if len(spec.AgeKeys) > 0 && !needsOwnKeys(ctx, r) {
		spec.AgeKeys = nil
	}
}

// needsOwnKeys is true for a user who asks about an App of their own cluster, and may not read its keys.
func needsOwnKeys(ctx context.Context, r *Run) bool {
	decrypt := r.App.Spec.Render.Decrypt
	if decrypt == nil || r.isBystander || r.App.Spec.Target.KubeconfigSecretRef != nil {
		return false
	}
	_, err := engine.ReadSecret(r.App, &decrypt.SecretRef, r.read(ctx))
	return apierrors.IsForbidden(err)
}
