# Cases for "promtool test rules". A check with no exp_alerts wants none to fire.
rule_files:
  - ../../../../manifests/monitoring/alerts.yaml
evaluation_interval: 1m
tests:
  - name: drift that lasts fires, and resolves at once
    interval: 1m
    input_series:
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 0 2+0x9 0 0
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="brief", instance="a"}'
        values: 0 1 1 0+0x9
    alert_rule_test:
      - {eval_time: 5m, alertname: HawserDrift}
      - eval_time: 6m
        alertname: HawserDrift
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: Objects differ from Git
              description: "Objects of App shop/web that differ from Git: 2."
              runbook: docs/guides/monitoring.md#hawserdrift
      - {eval_time: 11m, alertname: HawserDrift}

  - name: a move with a gap restarts no timer, and the old replica does not delay the end
    interval: 1m
    input_series:
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 2 2 2 2 stale
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="web", instance="b"}'
        values: _ _ _ _ _ 2 0
    alert_rule_test:
      - eval_time: 5m
        alertname: HawserDrift
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: Objects differ from Git
              description: "Objects of App shop/web that differ from Git: 2."
              runbook: docs/guides/monitoring.md#hawserdrift
      - {eval_time: 6m, alertname: HawserDrift}

  - name: two replicas that export one App make one alert, which goes with the App
    interval: 1m
    input_series:
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 2+0x6 stale
      - series: 'hawser_app_drifted_objects{app_namespace="shop", app_name="web", instance="b"}'
        values: 2+0x6 stale
    alert_rule_test:
      - eval_time: 6m
        alertname: HawserDrift
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: Objects differ from Git
              description: "Objects of App shop/web that differ from Git: 2."
              runbook: docs/guides/monitoring.md#hawserdrift
      - {eval_time: 9m, alertname: HawserDrift}

  - name: a correction between two scrapes fires for 15 minutes, across a move
    interval: 1m
    input_series:
      - series: 'hawser_app_last_drift_correction_timestamp_seconds{app_namespace="shop", app_name="web", instance="a"}'
        values: 0 0 90 90 stale
      - series: 'hawser_app_last_drift_correction_timestamp_seconds{app_namespace="shop", app_name="web", instance="b"}'
        values: _ _ _ _ _ 90+0x20
      - series: 'hawser_app_last_drift_correction_timestamp_seconds{app_namespace="shop", app_name="never", instance="a"}'
        values: 0+0x25
    alert_rule_test:
      - {eval_time: 1m, alertname: HawserDriftCorrected}
      - eval_time: 2m
        alertname: HawserDriftCorrected
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A change made outside Git was undone
              description: "App shop/web corrected drift in the last 15 minutes."
              runbook: docs/guides/monitoring.md#hawserdriftcorrected
      - eval_time: 4m
        alertname: HawserDriftCorrected
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A change made outside Git was undone
              description: "App shop/web corrected drift in the last 15 minutes."
              runbook: docs/guides/monitoring.md#hawserdriftcorrected
      - eval_time: 16m
        alertname: HawserDriftCorrected
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A change made outside Git was undone
              description: "App shop/web corrected drift in the last 15 minutes."
              runbook: docs/guides/monitoring.md#hawserdriftcorrected
      - {eval_time: 17m, alertname: HawserDriftCorrected}

  - name: a correction before the first scrape fires, and an old one does not
    interval: 1m
    input_series:
      - series: 'hawser_app_last_drift_correction_timestamp_seconds{app_namespace="shop", app_name="web", instance="a"}'
        values: _x20 1170
      - series: 'hawser_app_last_drift_correction_timestamp_seconds{app_namespace="shop", app_name="old", instance="a"}'
        values: _x20 60
    alert_rule_test:
      - eval_time: 20m
        alertname: HawserDriftCorrected
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A change made outside Git was undone
              description: "App shop/web corrected drift in the last 15 minutes."
              runbook: docs/guides/monitoring.md#hawserdriftcorrected

  - name: a fight fires through a lull and a move, and ends
    interval: 1m
    input_series:
      - series: 'hawser_app_contested_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 0 1 0 0 stale
      - series: 'hawser_app_contested_objects{app_namespace="shop", app_name="web", instance="b"}'
        values: _x4 0 1 0+0x9
      - series: 'hawser_app_contested_objects{app_namespace="shop", app_name="calm", instance="a"}'
        values: 0+0x5
    alert_rule_test:
      - {eval_time: 0m, alertname: HawserFieldFight}
      - eval_time: 4m
        alertname: HawserFieldFight
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: Hawser and another writer fight over a field
              description: "Objects of App shop/web that something keeps changing back: 1."
              runbook: docs/guides/monitoring.md#hawserfieldfight
      - {eval_time: 11m, alertname: HawserFieldFight}

  - name: a watch that stays broken fires across a move, and ends
    interval: 1m
    input_series:
      - series: 'hawser_app_unwatched_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 4+0x13 stale
      - series: 'hawser_app_unwatched_objects{app_namespace="shop", app_name="web", instance="b"}'
        values: _x15 4 4 0
      - series: 'hawser_app_unwatched_objects{app_namespace="shop", app_name="brief", instance="a"}'
        values: 4 4 0+0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: HawserDriftUnknown}
      - eval_time: 15m
        alertname: HawserDriftUnknown
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: Objects are not watched for drift
              description: "Objects of App shop/web that have no working watch: 4."
              runbook: docs/guides/monitoring.md#hawserdriftunknown
      - {eval_time: 17m, alertname: HawserDriftUnknown}

  - name: a failing sync fires across a move, unless the App is suspended, held, at a gate or rolled back
    interval: 1m
    input_series:
      - series: 'hawser_app_synced{app_namespace="shop", app_name="web", instance="a"}'
        values: 0+0x13 stale
      - series: 'hawser_app_synced{app_namespace="shop", app_name="web", instance="b"}'
        values: _x15 0 0 1
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="web", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_held_prune_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="fine", instance="a"}'
        values: 1+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="paused", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="paused", instance="a"}'
        values: 1+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="frozen", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_window_closed{app_namespace="shop", app_name="frozen", instance="a"}'
        values: 1+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="held", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_held_prune_objects{app_namespace="shop", app_name="held", instance="a"}'
        values: 12+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="gated", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_waiting{app_namespace="shop", app_name="gated", instance="a"}'
        values: 1+0x20
      - series: 'hawser_app_synced{app_namespace="shop", app_name="back", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_rolled_back{app_namespace="shop", app_name="back", instance="a"}'
        values: 1+0x20
      - series: 'hawser_app_waiting{app_namespace="shop", app_name="web", instance="a"}'
        values: 0+0x20
      - series: 'hawser_app_rolled_back{app_namespace="shop", app_name="web", instance="a"}'
        values: 0+0x20
    alert_rule_test:
      - {eval_time: 14m, alertname: HawserSyncFailing}
      - eval_time: 15m
        alertname: HawserSyncFailing
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: An App does not sync
              description: "App shop/web has not been synced for 15 minutes."
              runbook: docs/guides/monitoring.md#hawsersyncfailing
      - {eval_time: 17m, alertname: HawserSyncFailing}

  - name: three missed polls fire across a move, and two do not
    interval: 1m
    input_series:
      - series: 'hawser_app_missed_polls{app_namespace="shop", app_name="web", instance="a"}'
        values: 3+0x3 stale
      - series: 'hawser_app_missed_polls{app_namespace="shop", app_name="web", instance="b"}'
        values: _x5 3 3 0
      - series: 'hawser_app_missed_polls{app_namespace="shop", app_name="nightly", instance="a"}'
        values: 2+0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: HawserPollsMissed}
      - eval_time: 5m
        alertname: HawserPollsMissed
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: An App cannot poll Git
              description: "App shop/web has missed 3 polls in a row."
              runbook: docs/guides/monitoring.md#hawserpollsmissed
      - {eval_time: 7m, alertname: HawserPollsMissed}

  - name: an App that goes from one bad state to another fires across a move, and a rollout does not
    interval: 1m
    input_series:
      - series: 'hawser_app_health{app_namespace="shop", app_name="web", instance="a", state="Updating"}'
        values: 1+0x7 stale
      - series: 'hawser_app_health{app_namespace="shop", app_name="web", instance="b", state="Degraded"}'
        values: _x9 1+0x7 0
      - series: 'hawser_app_health{app_namespace="shop", app_name="web", instance="b", state="Ready"}'
        values: _x9 0+0x7 1
      - series: 'hawser_app_health{app_namespace="shop", app_name="rolling", instance="a", state="Updating"}'
        values: 1+0x4 0+0x15
      - series: 'hawser_app_health{app_namespace="shop", app_name="rolling", instance="a", state="Ready"}'
        values: 0+0x4 1+0x15
    alert_rule_test:
      - {eval_time: 14m, alertname: HawserUnhealthy}
      - eval_time: 15m
        alertname: HawserUnhealthy
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: An App's objects are not ready
              description: "App shop/web has not been healthy for 15 minutes."
              runbook: docs/guides/monitoring.md#hawserunhealthy
      - {eval_time: 17m, alertname: HawserUnhealthy}

  - name: a held prune fires across a move, until it is confirmed
    interval: 1m
    input_series:
      - series: 'hawser_app_held_prune_objects{app_namespace="shop", app_name="web", instance="a"}'
        values: 12+0x3 stale
      - series: 'hawser_app_held_prune_objects{app_namespace="shop", app_name="web", instance="b"}'
        values: _x5 12 12 0
      - series: 'hawser_app_held_prune_objects{app_namespace="shop", app_name="free", instance="a"}'
        values: 0+0x10
    alert_rule_test:
      - {eval_time: 4m, alertname: HawserPruneHeld}
      - eval_time: 5m
        alertname: HawserPruneHeld
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A deletion waits for confirmation
              description: "Objects of App shop/web whose deletion is held: 12."
              runbook: docs/guides/monitoring.md#hawserpruneheld
      - {eval_time: 7m, alertname: HawserPruneHeld}

  - name: an image that is stale for an hour fires across a move, and a short outage of its registry does not
    interval: 1m
    input_series:
      - series: 'hawser_app_stale_images{app_namespace="shop", app_name="web", instance="a"}'
        values: 1+0x29 stale
      - series: 'hawser_app_stale_images{app_namespace="shop", app_name="web", instance="b"}'
        values: _x31 1+0x30 0+0x5
      - series: 'hawser_app_stale_images{app_namespace="shop", app_name="brief", instance="a"}'
        values: 1+0x20 0+0x50
    alert_rule_test:
      - {eval_time: 59m, alertname: HawserImageStale}
      - eval_time: 60m
        alertname: HawserImageStale
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: An App no longer follows an image
              description: "Images of App shop/web that cannot be followed: 1."
              runbook: docs/guides/monitoring.md#hawserimagestale
      - {eval_time: 63m, alertname: HawserImageStale}

  - name: a day of suspension fires across a move, and an hour does not
    interval: 1m
    input_series:
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="web", instance="a"}'
        values: 1+0x719 stale
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="web", instance="b"}'
        values: _x721 1+0x720 0
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="brief", instance="a"}'
        values: 1+0x60 0+0x1400
    alert_rule_test:
      - {eval_time: 23h59m, alertname: HawserSuspended}
      - eval_time: 24h
        alertname: HawserSuspended
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: info}
            exp_annotations:
              summary: An App has been suspended for a day
              description: "App shop/web takes no commits and repairs no drift."
              runbook: docs/guides/monitoring.md#hawsersuspended
      - {eval_time: 24h2m, alertname: HawserSuspended}

  - name: no target at all
    interval: 1m
    alert_rule_test:
      - {eval_time: 4m, alertname: HawserAgentDown}
      - eval_time: 5m
        alertname: HawserAgentDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent syncs Apps
              description: "No Hawser replica that Prometheus can scrape has been syncing Apps for 5 minutes."
              runbook: docs/guides/monitoring.md#hawseragentdown

  - name: the leader dies and the standby is slow to take over
    interval: 1m
    input_series:
      - series: 'hawser_leader{instance="a"}'
        values: 1 1 stale
      - series: 'hawser_leader{instance="b"}'
        values: 0+0x8 1
    alert_rule_test:
      - {eval_time: 6m, alertname: HawserAgentDown}
      - eval_time: 7m
        alertname: HawserAgentDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No agent syncs Apps
              description: "No Hawser replica that Prometheus can scrape has been syncing Apps for 5 minutes."
              runbook: docs/guides/monitoring.md#hawseragentdown
      - {eval_time: 9m, alertname: HawserAgentDown}

  - name: a failover
    interval: 1m
    input_series:
      - series: 'hawser_leader{instance="a"}'
        values: 1 1 stale
      - series: 'hawser_leader{instance="b"}'
        values: 0 0 0 1+0x10
    alert_rule_test:
      - {eval_time: 7m, alertname: HawserAgentDown}

  - name: a faulty receiver fires across a restart, and a brief fault does not
    interval: 1m
    input_series:
      - series: 'hawser_receiver_faults{instance="a"}'
        values: 1 1 0 0 0 2+0x5 stale
      - series: 'hawser_receiver_faults{instance="b"}'
        values: _x12 2+0x8 0 0
    alert_rule_test:
      - {eval_time: 19m, alertname: HawserReceiverFaulty}
      - eval_time: 20m
        alertname: HawserReceiverFaulty
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A receiver for all Apps cannot be used
              description: "Faults in the Secret hawser-notify, or in the Secrets that it names: 2."
              runbook: docs/guides/monitoring.md#hawserreceiverfaulty
      - {eval_time: 21m, alertname: HawserReceiverFaulty}

  - name: Apps pass from a dead replica to another, and later some are left over
    interval: 1m
    input_series:
      - series: 'hawser_shard_unclaimed_apps{instance="a"}'
        values: 0 0 stale
      - series: 'hawser_shard_unclaimed_apps{instance="b"}'
        values: 0 0 70 0+0x6 2+0x10
    alert_rule_test:
      - {eval_time: 8m, alertname: HawserAppsUnclaimed}
      - {eval_time: 14m, alertname: HawserAppsUnclaimed}
      - eval_time: 15m
        alertname: HawserAppsUnclaimed
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Some Apps have no replica
              description: "Apps that no replica syncs or reports on: 2."
              runbook: docs/guides/monitoring.md#hawserappsunclaimed

  - name: thousands of new Apps are claimed in turn
    interval: 1m
    input_series:
      - series: 'hawser_shard_unclaimed_apps{instance="a"}'
        values: 0 20000-1000x19
    alert_rule_test:
      - {eval_time: 15m, alertname: HawserAppsUnclaimed}

  - name: a plan fires after four hours, across a move, unless the App is suspended
    interval: 1m
    input_series:
      - series: 'hawser_app_plan_timestamp_seconds{app_namespace="shop", app_name="web", instance="a"}'
        values: 0 60+0x241 stale
      - series: 'hawser_app_plan_timestamp_seconds{app_namespace="shop", app_name="web", instance="b"}'
        values: _x244 60 0
      - series: 'hawser_app_plan_timestamp_seconds{app_namespace="shop", app_name="none", instance="a"}'
        values: 0+0x245
      - series: 'hawser_app_plan_timestamp_seconds{app_namespace="shop", app_name="paused", instance="a"}'
        values: 0 60+0x245
      - series: 'hawser_app_suspended{app_namespace="shop", app_name="paused", instance="a"}'
        values: 1+0x246
    alert_rule_test:
      - {eval_time: 241m, alertname: HawserPlanWaiting}
      - eval_time: 242m
        alertname: HawserPlanWaiting
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A plan waits for approval
              description: "App shop/web has waited over 4 hours for an approval."
              runbook: docs/guides/monitoring.md#hawserplanwaiting
      - eval_time: 243m
        alertname: HawserPlanWaiting
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A plan waits for approval
              description: "App shop/web has waited over 4 hours for an approval."
              runbook: docs/guides/monitoring.md#hawserplanwaiting
      - {eval_time: 245m, alertname: HawserPlanWaiting}

  - name: a halted rollout fires across a move, and a brief failure does not
    interval: 1m
    input_series:
      - series: 'hawser_app_rollout_halted{app_namespace="shop", app_name="web", instance="a"}'
        values: 1+0x3 stale
      - series: 'hawser_app_rollout_halted{app_namespace="shop", app_name="web", instance="b"}'
        values: _x5 1 0
      - series: 'hawser_app_rollout_halted{app_namespace="shop", app_name="brief", instance="a"}'
        values: 0 1 1 0+0x4
    alert_rule_test:
      - {eval_time: 4m, alertname: HawserRolloutHalted}
      - eval_time: 5m
        alertname: HawserRolloutHalted
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A rollout has halted
              description: "App shop/web has not finished its rollout, and will not by waiting."
              runbook: docs/guides/monitoring.md#hawserrollouthalted
      - {eval_time: 6m, alertname: HawserRolloutHalted}

  - name: a rollback fires at once, and until the fix
    interval: 1m
    input_series:
      - series: 'hawser_app_rolled_back{app_namespace="shop", app_name="web", instance="a"}'
        values: 0 1 1 stale
      - series: 'hawser_app_rolled_back{app_namespace="shop", app_name="web", instance="b"}'
        values: _x4 1 0
    alert_rule_test:
      - {eval_time: 0m, alertname: HawserRolledBack}
      - eval_time: 1m
        alertname: HawserRolledBack
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A release was rolled back
              description: "App shop/web runs an earlier revision, since its newest one failed."
              runbook: docs/guides/monitoring.md#hawserrolledback
      - eval_time: 3m
        alertname: HawserRolledBack
        exp_alerts:
          - exp_labels: {app_namespace: shop, app_name: web, severity: warning}
            exp_annotations:
              summary: A release was rolled back
              description: "App shop/web runs an earlier revision, since its newest one failed."
              runbook: docs/guides/monitoring.md#hawserrolledback
      - {eval_time: 5m, alertname: HawserRolledBack}
