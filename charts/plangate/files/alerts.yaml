groups:
  - name: plangate
    rules:
      # Series are aggregated over replicas, so that a change of leader does not start a new alert.
      - alert: PlangateHeldTooLong
        expr: max by (operator_namespace, package, reason) (plangate_hold_age_seconds{deliberate="false"}) > 60 * HELD_TOO_LONG_MINUTES
        labels:
          severity: warning
        annotations:
          summary: An operator waits for approval, and no policy asked for that.
          description: >-
            {{ $labels.package }} in {{ $labels.operator_namespace }} is held: {{ $labels.reason }}.
            The remedy is in status.holds of that namespace's OperatorPolicies.
      - alert: PlangateUpgradeFailed
        expr: max by (operator_namespace, package) (plangate_hold_age_seconds{reason="UpgradeFailed"}) >= 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: An operator's upgrade or installation has failed.
          description: >-
            {{ $labels.package }} in {{ $labels.operator_namespace }} has failed, and OLM rolls nothing back.
            plangate status shows the way out.
      - alert: PlangateNamespaceBlocked
        expr: max by (operator_namespace) (plangate_hold_age_seconds{reason="OlmBlocked"}) >= 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: OLM cannot install or upgrade operators in a namespace.
          description: >-
            OLM is stuck in {{ $labels.operator_namespace }}. plangate explain names the cause and its remedy.
      - alert: PlangatePlanFailed
        expr: max by (operator_namespace) (plangate_failed_plans) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: OLM could not carry out an InstallPlan.
          description: >-
            An InstallPlan in {{ $labels.operator_namespace }} has failed. Its status.conditions give the cause.
      - alert: PlangatePolicyDegraded
        expr: max by (policy_namespace, policy) (plangate_policy_degraded) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: plangate keeps failing to carry out a policy.
          description: >-
            The Degraded condition of the OperatorPolicy {{ $labels.policy_namespace }}/{{ $labels.policy }} names the failing step.
      - alert: PlangateNoLeader
        expr: absent(plangate_leader == 1)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: No plangate replica leads.
          description: >-
            No InstallPlan is being approved, or plangate is not being scraped. Check its pods and their logs.
      - alert: PlangateApprovedAgainstPolicy
        expr: sum(increase(plangate_approvals_against_policy_total[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: Someone approved an InstallPlan that a policy refuses.
          description: >-
            The Event with the reason ApprovedAgainstPolicy names the plan, the CSV and the policy.
      - alert: PlangateHistoryNotKept
        expr: sum(increase(plangate_errors_total{step="history"}[5m])) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: plangate cannot store the history of upgrades.
          description: >-
            Approvals go on, and their records are only in the log. That has the API server's answer too.
