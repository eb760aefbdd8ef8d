{{- if .Values.admissionPolicy.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "plangate.metadata" (dict "root" . "name" "plangate-guard" "clusterScoped" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchLabels:
        plangate/guarded: "true"
    objectSelector: {}
    resourceRules:
      - apiGroups: [operators.coreos.com]
        apiVersions: ["*"]
        resources: [installplans, installplans/status]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: writer-is-not-plangate
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:plangate'
  variables:
    - name: now
      expression: dyn(object).metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).metadata.?annotations.orValue({})"
    - name: approved
      expression: dyn(object).?spec.?approved.orValue(false) == true
    - name: wasApproved
      expression: oldObject != null && dyn(oldObject).?spec.?approved.orValue(false) == true
    # One that was there before could have been left for whoever approves next.
    - name: overridden
      expression: >-
        variables.now[?'plangate/override'].orValue('').trim() != '' &&
        variables.now[?'plangate/override'] != variables.before[?'plangate/override']
  validations:
    - expression: "!variables.approved || variables.wasApproved || variables.overridden"
      message: >-
        only plangate approves InstallPlans in a namespace with the label plangate/guarded; to approve this one
        yourself, set its annotation plangate/override to your reason in the same request
      reason: Forbidden
    # OLM runs a plan in this phase, approved or not.
    - expression: >-
        variables.approved || dyn(object).?status.?phase.orValue('') != 'Installing' ||
        (oldObject != null && dyn(oldObject).?status.?phase.orValue('') == 'Installing')
      message: an InstallPlan that is not approved cannot be started in a namespace with the label plangate/guarded
      reason: Forbidden
    # The history goes by it.
    - expression: variables.now[?'plangate/approval'] == variables.before[?'plangate/approval'] || !('plangate/approval' in variables.now)
      message: only plangate writes the annotation plangate/approval in a namespace with the label plangate/guarded
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "plangate.metadata" (dict "root" . "name" "plangate-guard" "clusterScoped" true) }}
spec:
  policyName: plangate-guard
  validationActions: [Deny]
{{- end }}
