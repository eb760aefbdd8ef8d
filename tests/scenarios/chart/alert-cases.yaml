# Cases for `promtool test rules`. rules.yaml is the spec of the PrometheusRule as the chart renders it.
rule_files: [rules.yaml]
evaluation_interval: 1m

tests:
  - name: only a hold that nobody asked for alerts, after an hour, and once across a change of leader
    interval: 1m
    input_series:
      - series: plangate_hold_age_seconds{pod="a",operator_namespace="ops",package="db",reason="NoPolicy",deliberate="false"}
        values: 0+60x70 stale
      - series: plangate_hold_age_seconds{pod="b",operator_namespace="ops",package="db",reason="NoPolicy",deliberate="false"}
        values: _x70 4200+60x10 stale
      - series: plangate_hold_age_seconds{pod="a",operator_namespace="ops",package="mq",reason="VersionNotAllowed",deliberate="true"}
        values: 0+60x90
    alert_rule_test:
      - {eval_time: 59m, alertname: PlangateHeldTooLong, exp_alerts: []}
      - eval_time: 61m
        alertname: PlangateHeldTooLong
        exp_alerts: &held
          - exp_labels: {severity: warning, operator_namespace: ops, package: db, reason: NoPolicy}
            exp_annotations:
              summary: An operator waits for approval, and no policy asked for that.
              description: "db in ops is held: NoPolicy. The remedy is in status.holds of that namespace's OperatorPolicies."
      - {eval_time: 70m, alertname: PlangateHeldTooLong, exp_alerts: *held}
      - {eval_time: 85m, alertname: PlangateHeldTooLong, exp_alerts: []}

  - name: a failed upgrade and the namespace that it blocks alert, and what passes by itself does not
    interval: 1m
    input_series:
      - series: plangate_hold_age_seconds{operator_namespace="ops",package="db",reason="UpgradeFailed",deliberate="false"}
        values: 0+60x20 stale
      - series: plangate_hold_age_seconds{operator_namespace="ops",package="mq",reason="OlmBlocked",deliberate="false"}
        values: 0+60x20 stale
      - series: plangate_hold_age_seconds{operator_namespace="brief",package="mq",reason="OlmBlocked",deliberate="false"}
        values: _x10 0+60x8 stale
    alert_rule_test:
      - {eval_time: 1m, alertname: PlangateUpgradeFailed, exp_alerts: []}
      - eval_time: 3m
        alertname: PlangateUpgradeFailed
        exp_alerts:
          - exp_labels: {severity: critical, operator_namespace: ops, package: db}
            exp_annotations:
              summary: An operator's upgrade or installation has failed.
              description: db in ops has failed, and OLM rolls nothing back. plangate status shows the way out.
      - {eval_time: 14m, alertname: PlangateNamespaceBlocked, exp_alerts: []}
      - eval_time: 16m
        alertname: PlangateNamespaceBlocked
        exp_alerts:
          - exp_labels: {severity: warning, operator_namespace: ops}
            exp_annotations:
              summary: OLM cannot install or upgrade operators in a namespace.
              description: OLM is stuck in ops. plangate explain names the cause and its remedy.
      - {eval_time: 23m, alertname: PlangateUpgradeFailed, exp_alerts: []}
      - {eval_time: 23m, alertname: PlangateNamespaceBlocked, exp_alerts: []}

  - name: a plan that stays failed alerts, and one that is replaced soon does not
    interval: 1m
    input_series:
      - series: plangate_failed_plans{operator_namespace="ops"}
        values: 0 1+0x10 0+0x5
      - series: plangate_failed_plans{operator_namespace="brief"}
        values: 0 1 1 0+0x13
    alert_rule_test:
      - {eval_time: 2m, alertname: PlangatePlanFailed, exp_alerts: []}
      - eval_time: 7m
        alertname: PlangatePlanFailed
        exp_alerts:
          - exp_labels: {severity: warning, operator_namespace: ops}
            exp_annotations:
              summary: OLM could not carry out an InstallPlan.
              description: An InstallPlan in ops has failed. Its status.conditions give the cause.
      - {eval_time: 13m, alertname: PlangatePlanFailed, exp_alerts: []}

  - name: a policy that stays degraded alerts, and one that recovers does not
    interval: 1m
    input_series:
      - series: plangate_policy_degraded{policy_namespace="policies",policy="db"}
        values: 1+0x20
      - series: plangate_policy_degraded{policy_namespace="policies",policy="mq"}
        values: 1+0x9 0+0x10
    alert_rule_test:
      - {eval_time: 14m, alertname: PlangatePolicyDegraded, exp_alerts: []}
      - eval_time: 16m
        alertname: PlangatePolicyDegraded
        exp_alerts:
          - exp_labels: {severity: warning, policy_namespace: policies, policy: db}
            exp_annotations:
              summary: plangate keeps failing to carry out a policy.
              description: The Degraded condition of the OperatorPolicy policies/db names the failing step.

  - name: a hand-over is quiet, and standbys without a leader alert
    interval: 1m
    input_series:
      - series: plangate_leader{pod="a"}
        values: 1+0x4 0+0x25
      - series: plangate_leader{pod="b"}
        values: 0+0x5 1+0x9 0+0x14
    alert_rule_test:
      - {eval_time: 5m, alertname: PlangateNoLeader, exp_alerts: []}
      - {eval_time: 15m, alertname: PlangateNoLeader, exp_alerts: []}
      - eval_time: 22m
        alertname: PlangateNoLeader
        exp_alerts: &leaderless
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No plangate replica leads.
              description: No InstallPlan is being approved, or plangate is not being scraped. Check its pods and their logs.

  - name: no replica at all alerts
    interval: 1m
    input_series:
      - series: plangate_leader{pod="a"}
        values: 1 1 stale
    alert_rule_test:
      - {eval_time: 8m, alertname: PlangateNoLeader, exp_alerts: *leaderless}

  - name: one approval against policy alerts for an hour, and a restart does not
    interval: 1m
    input_series:
      - series: plangate_approvals_against_policy_total{pod="a"}
        values: 0+0x9 1+0x79 0+0x10
    alert_rule_test:
      - {eval_time: 9m, alertname: PlangateApprovedAgainstPolicy, exp_alerts: []}
      - eval_time: 11m
        alertname: PlangateApprovedAgainstPolicy
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Someone approved an InstallPlan that a policy refuses.
              description: The Event with the reason ApprovedAgainstPolicy names the plan, the CSV and the policy.
      - {eval_time: 75m, alertname: PlangateApprovedAgainstPolicy, exp_alerts: []}
      - {eval_time: 95m, alertname: PlangateApprovedAgainstPolicy, exp_alerts: []}

  - name: a history that keeps failing alerts, and one failure does not
    interval: 1m
    input_series:
      - series: plangate_errors_total{pod="a", step="history"}
        values: 0 1+0x29 1+2x30
      - series: plangate_errors_total{pod="a", step="event"}
        values: 0+1x60
    alert_rule_test:
      - {eval_time: 25m, alertname: PlangateHistoryNotKept, exp_alerts: []}
      - eval_time: 50m
        alertname: PlangateHistoryNotKept
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: plangate cannot store the history of upgrades.
              description: Approvals go on, and their records are only in the log. That has the API server's answer too.
