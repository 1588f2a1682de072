package live

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"hawser.dev/hawser/internal/health"
	"hawser.dev/hawser/internal/kube"
)

const nextVersion = `metadata: {resourceVersion: "2"}`

func annotatedBy(manager string) string {
	return `
metadata:
  annotations: {note: hello}
  managedFields:
  - manager: ` + manager + `
    operation: Update
    fieldsV1: {"f:metadata": {"f:annotations": {"f:note": {}}}}
`
}

func TestWhichUpdatesWakeAnApp(t *testing.T) {
	serviceRef := kube.Ref{Kind: "Service", Namespace: "team", Name: "web"}
	const newGeneration = `{metadata: {generation: 2}, status: {observedGeneration: 2}}`
	const service = `spec: {type: ClusterIP, clusterIP: 10.0.0.1}`
	for name, c := range map[string]struct {
		ref            kube.Ref
		object, update string
		want           bool
	}{
		"status that stays ready":     {deploymentRef, readyDeployment, `status: {collisionCount: 1}`, false},
		"a controller's annotation":   {deploymentRef, readyDeployment, annotatedBy("some-operator"), false},
		"a person's annotation":       {deploymentRef, readyDeployment, annotatedBy("kubectl-annotate"), true},
		"a label":                     {deploymentRef, readyDeployment, `metadata: {labels: {tier: web}}`, true},
		"a new generation":            {deploymentRef, readyDeployment, newGeneration, true},
		"a loss of health":            {deploymentRef, readyDeployment, `status: {availableReplicas: 0}`, true},
		"another object of that name": {deploymentRef, readyDeployment, `metadata: {uid: second}`, true},
		"the start of a deletion":     {jobRef, `{}`, `metadata: {deletionTimestamp: "2000-01-01T00:00:00Z"}`, true},
		"a Service's status":          {serviceRef, service, `status: {loadBalancer: {}}`, false},
		"a Service's spec":            {serviceRef, service, `spec: {sessionAffinity: ClientIP}`, true},
		"any write to a ConfigMap":    {configMapRef, `{}`, `{}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				shop, other := f.app("shop", c.ref), f.app("other", c.ref)
				w := f.clusterWide(c.ref)
				list(t, w, objectJSON(t, c.object))
				equal(t, "notified by the list", []bool{true, true}, []bool{shop.notified(), other.notified()})

				send(t, w, objectJSON(t, c.object, nextVersion, c.update), false)
				equal(t, "its App notified", c.want, shop.notified())
				equal(t, "another App notified", false, other.notified())
				equal(t, "the watch's version", "2", shop.Get(c.ref).Version)
			})
		})
	}
}

func TestCreationAndDeletionWakeAnApp(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		shop := f.app("shop", deploymentRef)
		w := f.clusterWide(deploymentRef)
		list(t, w)
		shop.notified()

		send(t, w, objectJSON(t, readyDeployment), false)
		equal(t, "notified and present", []bool{true, true}, []bool{shop.notified(), shop.Get(deploymentRef).Present()})
		send(t, w, objectJSON(t, readyDeployment, nextVersion), true)
		equal(t, "notified by the deletion", true, shop.notified())
		equal(t, "after it", Lookup{WatchState: Watched, Version: "2"}, shop.Get(deploymentRef))
	})
}

func TestAnObjectThatMovesWakesBothApps(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		from, to := f.app("shop", configMapRef), f.app("other", configMapRef)
		w := f.clusterWide(configMapRef)
		list(t, w, objectJSON(t))
		present := func() []bool { return []bool{from.Get(configMapRef).Present(), to.Get(configMapRef).Present()} }
		equal(t, "present before", []bool{true, false}, present())
		from.notified()
		to.notified()

		send(t, w, objectJSON(t, nextVersion, `metadata: {labels: {hawser.dev/app: other}}`), false)
		equal(t, "notified", []bool{true, true}, []bool{from.notified(), to.notified()})
		equal(t, "present after", []bool{false, true}, present())
	})
}

func TestHealthIsUnjudgedWhereTheWatchSeesTooLittle(t *testing.T) {
	never := func(ref kube.Ref, version string) health.Checks {
		return health.Checks{{Kind: ref.GroupKind().WithVersion(version), Ready: "false"}}
	}
	const waitFor = `metadata: {annotations: {hawser.dev/wait-for: "false"}}`
	for name, c := range map[string]struct {
		ref      kube.Ref
		object   string
		checks   health.Checks
		state    health.State
		unjudged bool
	}{
		"no check": {ref: deploymentRef, object: readyDeployment},
		"the App's check": {
			ref: deploymentRef, object: readyDeployment, checks: never(deploymentRef, "v1"),
			state: health.Updating,
		},
		"a check of another version": {ref: deploymentRef, object: readyDeployment, checks: never(deploymentRef, "v2"), unjudged: true},
		"wait-for on a whole object": {ref: deploymentRef, object: waitFor, state: health.Updating},
		"metadata alone":             {ref: configMapRef},
		"a check on metadata alone":  {ref: configMapRef, checks: never(configMapRef, "v1"), unjudged: true},
		"wait-for on metadata alone": {ref: configMapRef, object: waitFor, unjudged: true},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				f.checks = c.checks
				shop := f.app("shop", c.ref)
				w := f.clusterWide(c.ref)
				list(t, w, objectJSON(t, c.object))
				equal(t, "health", c.state, shop.Get(c.ref).Health.State)
				equal(t, "unjudged", c.unjudged, shop.Get(c.ref).HealthUnknown)

				// Only the App can tell what an event means for such an object.
				shop.notified()
				send(t, w, objectJSON(t, c.object), false)
				equal(t, "notified by an event that shows no change", c.unjudged, shop.notified())
			})
		})
	}
}

const failedJob = `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`

func TestOnlyAFailedJobLeavesATombstone(t *testing.T) {
	for name, c := range map[string]struct {
		job  string
		want health.State
	}{
		"failed":  {failedJob, health.Degraded},
		"running": {`status: {active: 1}`, health.Ready},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				shop := f.app("shop", jobRef)
				w := f.clusterWide(jobRef)
				list(t, w, objectJSON(t))
				send(t, w, objectJSON(t, nextVersion, c.job), true)

				advance(10*time.Minute - time.Second)
				equal(t, "present", false, shop.Get(jobRef).Present())
				equal(t, "health", c.want, shop.Get(jobRef).Health.State)
				advance(time.Second)
				equal(t, "objects after ten minutes", 0, len(w.objects))
			})
		})
	}
}

func TestATombstonesExpiryLeavesANewJob(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		shop := f.app("shop", jobRef)
		w := f.clusterWide(jobRef)
		list(t, w)
		send(t, w, objectJSON(t, failedJob), true)
		send(t, w, objectJSON(t, nextVersion, `metadata: {uid: second}`), false)
		advance(time.Hour)
		equal(t, "UID", "second", shop.Get(jobRef).UID)
	})
}

func TestABrokenWatchHasAGracePeriod(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		shop := f.app("shop", configMapRef)
		w := f.clusterWide(configMapRef)
		want := func(when string, state WatchState, notified bool, counts ...int) {
			t.Helper()
			equal(t, "notified "+when, notified, shop.notified())
			equal(t, "state "+when, state, shop.Get(configMapRef).WatchState)
			working, broken := f.Count()
			equal(t, "working, broken and breaks "+when, counts, []int{working, broken, int(f.Disconnects())})
		}
		want("at first", Starting, false, 0, 0, 0)
		list(t, w, objectJSON(t))
		want("after the list", Watched, true, 1, 0, 0)

		w.OnError(errReset)
		advance(2 * time.Second)
		w.OnError(errReset)
		want("within the grace period", Starting, false, 0, 0, 1)
		advance(time.Second)
		want("after it", Unwatched, true, 0, 1, 1)
		if err := shop.Get(configMapRef).Err; !errors.Is(err, errReset) {
			t.Errorf("got %v, want %v", err, errReset)
		}
		w.OnError(errReset)
		want("after a further error", Unwatched, false, 0, 1, 1)

		list(t, w)
		want("after a new list", Watched, true, 1, 0, 1)
		equal(t, "an object that the new list lacks", Lookup{WatchState: Watched, Version: "1"}, shop.Get(configMapRef))
	})
}

func TestEachBreakHasAGracePeriodOfItsOwn(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		shop := f.app("shop", configMapRef)
		w := f.clusterWide(configMapRef)
		w.OnError(errReset)
		list(t, w)
		advance(2 * time.Second)
		w.OnError(errReset)
		advance(2 * time.Second)
		equal(t, "4s after the first break", Starting, shop.Get(configMapRef).WatchState)
		list(t, w)
		advance(time.Minute)
		equal(t, "long after both", Watched, shop.Get(configMapRef).WatchState)
	})
}

func TestOnlyARefusalCancelsTheAttempt(t *testing.T) {
	for name, c := range map[string]struct {
		err  error
		want int
	}{
		"forbidden":          {errForbidden, 1},
		"cannot be watched":  {apierrors.NewMethodNotSupported(schema.GroupResource{}, "watch"), 1},
		"a reset":            {errReset, 0},
		"an expired version": {apierrors.NewResourceExpired("too old"), 0},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, f *fixture) {
				f.app("shop", configMapRef)
				f.clusterWide(configMapRef).OnError(c.err)
				equal(t, "cancelled attempts", c.want, f.cancelledAttempts)
			})
		})
	}
}

func TestAnExpressionRunsOnlyForAnObjectInAnInventory(t *testing.T) {
	run(t, func(t *testing.T, f *fixture) {
		const waits = `metadata: {annotations: {hawser.dev/wait-for: "false"}}`
		shop := f.app("shop", deploymentRef)
		w := f.clusterWide(deploymentRef)
		evaluated := func(patch string) bool {
			object := transform(t, w, objectJSON(t, waits, patch))
			equal(t, "whether the health of "+patch+" is unknown", !object.state().Health.Custom, object.state().HealthUnknown)
			return object.state().Health.Custom
		}

		equal(t, "the App's own", true, evaluated("{}"))
		equal(t, "one with a copy of its label", false, evaluated("metadata: {name: other}"))
		equal(t, "one of no App", false, evaluated("metadata: {labels: {hawser.dev/app: nobody}}"))
		shop.track(kube.Ref{Group: "apps", Kind: "Deployment", Namespace: "team", Name: "other"})
		equal(t, "one that has left the App", false, evaluated("{}"))
	})
}
