# Generated from alerts.yaml by "make generate". Do not edit.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: hawser
spec:
  # An App's alerts carry no label of the replica that serves it. While no replica
  # exports the App, as in a restart, its last values stand in for two minutes, so
  # that alerts neither resolve nor start their wait again.
  groups:
    - name: hawser
      rules:
        - alert: HawserDrift
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_drifted_objects)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_drifted_objects[2m]))
            ) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: Objects differ from Git
            description: "Objects of App {{ $labels.app_namespace }}/{{ $labels.app_name }} that differ from Git: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserdrift

        # A time, since increase() of the counter misses a correction made before a replica's first scrape.
        - alert: HawserDriftCorrected
          expr: |
            time() - (
              max by (app_namespace, app_name) (last_over_time(hawser_app_last_drift_correction_timestamp_seconds[2m])) > 0
            ) < 15 * 60
          labels:
            severity: warning
          annotations:
            summary: A change made outside Git was undone
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} corrected drift in the last 15 minutes."
            runbook: docs/guides/monitoring.md#hawserdriftcorrected

        # The gauge drops at each repair, until the other writer's next change.
        - alert: HawserFieldFight
          expr: max by (app_namespace, app_name) (max_over_time(hawser_app_contested_objects[5m])) > 0
          labels:
            severity: warning
          annotations:
            summary: Hawser and another writer fight over a field
            description: "Objects of App {{ $labels.app_namespace }}/{{ $labels.app_name }} that something keeps changing back: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserfieldfight

        - alert: HawserDriftUnknown
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_unwatched_objects)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_unwatched_objects[2m]))
            ) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: Objects are not watched for drift
            description: "Objects of App {{ $labels.app_namespace }}/{{ $labels.app_name }} that have no working watch: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserdriftunknown

        # A suspension, a held prune and a rollback have alerts of their own, and a wait at a gate is no fault.
        - alert: HawserSyncFailing
          expr: |
            (
              min by (app_namespace, app_name) (hawser_app_synced)
              or min by (app_namespace, app_name) (last_over_time(hawser_app_synced[2m]))
            ) == 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_suspended[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_held_prune_objects[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_window_closed[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_waiting[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_rolled_back[2m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: An App does not sync
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has not been synced for 15 minutes."
            runbook: docs/guides/monitoring.md#hawsersyncfailing

        - alert: HawserPollsMissed
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_missed_polls)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_missed_polls[2m]))
            ) >= 3
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: An App cannot poll Git
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has missed {{ $value }} polls in a row."
            runbook: docs/guides/monitoring.md#hawserpollsmissed

        # The state is left out of the labels, so that a change from one bad state to another restarts no timer.
        - alert: HawserUnhealthy
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_health{state!="Ready"})
              or max by (app_namespace, app_name) (last_over_time(hawser_app_health{state!="Ready"}[2m]))
            ) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: An App's objects are not ready
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has not been healthy for 15 minutes."
            runbook: docs/guides/monitoring.md#hawserunhealthy

        - alert: HawserPruneHeld
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_held_prune_objects)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_held_prune_objects[2m]))
            ) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A deletion waits for confirmation
            description: "Objects of App {{ $labels.app_namespace }}/{{ $labels.app_name }} whose deletion is held: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserpruneheld

        - alert: HawserImageStale
          expr: max by (app_namespace, app_name) (last_over_time(hawser_app_stale_images[2m])) > 0
          for: 1h
          labels:
            severity: warning
          annotations:
            summary: An App no longer follows an image
            description: "Images of App {{ $labels.app_namespace }}/{{ $labels.app_name }} that cannot be followed: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserimagestale

        - alert: HawserSuspended
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_suspended)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_suspended[2m]))
            ) > 0
          for: 24h
          labels:
            severity: info
          annotations:
            summary: An App has been suspended for a day
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} takes no commits and repairs no drift."
            runbook: docs/guides/monitoring.md#hawsersuspended

        - alert: HawserPlanWaiting
          expr: |
            time() - ((
              max by (app_namespace, app_name) (hawser_app_plan_timestamp_seconds)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_plan_timestamp_seconds[2m]))
            ) > 0) > 4 * 3600
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_suspended[2m])) > 0
          labels:
            severity: warning
          annotations:
            summary: A plan waits for approval
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has waited over 4 hours for an approval."
            runbook: docs/guides/monitoring.md#hawserplanwaiting

        # On a busy branch some commit always waits, so each sync that changes something starts the day over.
        - alert: HawserReleaseWaiting
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_waiting)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_waiting[2m]))
            ) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_suspended[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_window_closed[2m])) > 0
            unless max by (app_namespace, app_name) (last_over_time(hawser_app_plan_timestamp_seconds[2m])) > 0
            unless sum by (app_namespace, app_name) (increase(hawser_app_syncs_total{result="applied"}[10m])) > 0
          for: 24h
          labels:
            severity: info
          annotations:
            summary: An App has waited at a gate for a day
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has waited 24 hours for another App or a check, and has applied nothing."
            runbook: docs/guides/monitoring.md#hawserreleasewaiting

        - alert: HawserRolloutHalted
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_rollout_halted)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_rollout_halted[2m]))
            ) > 0
          for: 5m
          labels:
            severity: warning
          annotations:
            summary: A rollout has halted
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} has not finished its rollout, and will not by waiting."
            runbook: docs/guides/monitoring.md#hawserrollouthalted

        - alert: HawserRolledBack
          expr: |
            (
              max by (app_namespace, app_name) (hawser_app_rolled_back)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_rolled_back[2m]))
            ) > 0
          labels:
            severity: warning
          annotations:
            summary: A release was rolled back
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} runs an earlier revision, since its newest one failed."
            runbook: docs/guides/monitoring.md#hawserrolledback

        - alert: HawserPinned
          expr: |
            time() - ((
              max by (app_namespace, app_name) (hawser_app_pinned_timestamp_seconds)
              or max by (app_namespace, app_name) (last_over_time(hawser_app_pinned_timestamp_seconds[2m]))
            ) > 0) > 24 * 3600
          labels:
            severity: info
          annotations:
            summary: An App has been pinned for a day
            description: "App {{ $labels.app_namespace }}/{{ $labels.app_name }} takes no new commits."
            runbook: docs/guides/monitoring.md#hawserpinned

        - alert: HawserReceiverFaulty
          expr: max(last_over_time(hawser_receiver_faults[2m])) > 0
          for: 15m
          labels:
            severity: warning
          annotations:
            summary: A receiver for all Apps cannot be used
            description: "Faults in the Secret hawser-notify, or in the Secrets that it names: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserreceiverfaulty

        # Thousands of new Apps are claimed as their turns come, so a count that falls is no fault.
        - alert: HawserAppsUnclaimed
          expr: max(hawser_shard_unclaimed_apps) > 0 unless max(hawser_shard_unclaimed_apps) < max(hawser_shard_unclaimed_apps offset 2m)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: Some Apps have no replica
            description: "Apps that no replica syncs or reports on: {{ $value }}."
            runbook: docs/guides/monitoring.md#hawserappsunclaimed

        # Unlike up == 0, this needs no job name, and is true with no target at all or with standbys alone.
        - alert: HawserAgentDown
          expr: absent(hawser_leader == 1)
          for: 5m
          labels:
            severity: critical
          annotations:
            summary: No agent syncs Apps
            description: "No Hawser replica that Prometheus can scrape has been syncing Apps for 5 minutes."
            runbook: docs/guides/monitoring.md#hawseragentdown
