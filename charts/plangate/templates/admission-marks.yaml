{{- if .Values.admissionPolicy.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "plangate.metadata" (dict "root" . "name" "plangate-marks" "clusterScoped" true) }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [operators.coreos.com]
        apiVersions: ["*"]
        resources: [subscriptions]
        operations: [CREATE, UPDATE]
        scope: "*"
  variables:
    - name: now
      expression: dyn(object).metadata.?annotations.orValue({})
    - name: before
      expression: "oldObject == null ? {} : dyn(oldObject).metadata.?annotations.orValue({})"
    # Ages, past claims and vetoes are kept in these, so editing one can release an upgrade.
    - name: changed
      expression: >-
        (variables.now.filter(key, variables.before[?key] != variables.now[?key]) +
        variables.before.filter(key, !(key in variables.now))).filter(key,
        key.startsWith('plangate/') || key == 'operatorpolicy.policy.open-cluster-management.io/managed')
    # OLM sets this only on a Subscription that it creates. Added later, it would disguise a hand-made one.
    - name: disguised
      expression: oldObject != null && 'olm.generated-by' in variables.now && !('olm.generated-by' in variables.before)
  validations:
    - expression: >-
        (size(variables.changed) == 0 && !variables.disguised) ||
        authorizer.group('operators.coreos.com').resource('installplans').namespace(request.namespace).check('patch').allowed()
      messageExpression: >-
        'to change the annotation ' + (size(variables.changed) > 0 ? string(variables.changed[0]) : 'olm.generated-by') +
        ' you need the right to patch installplans.operators.coreos.com in the namespace ' + request.namespace
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "plangate.metadata" (dict "root" . "name" "plangate-marks" "clusterScoped" true) }}
spec:
  policyName: plangate-marks
  validationActions: [Deny]
{{- end }}
