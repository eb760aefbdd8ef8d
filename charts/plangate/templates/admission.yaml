{{- if .Values.admissionPolicy.enabled -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "plangate.metadata" (dict "root" . "clusterScoped" true) }}
spec:
  failurePolicy: Fail
  # Spells out the API server's defaults, or GitOps tools would see this atomic field as drifting.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [policy.open-cluster-management.io]
        apiVersions: ["*"]
        resources: [operatorpolicies]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: writer-is-not-trusted
      expression: {{ printf "!(request.userInfo.username in %s)" (toJson (.Values.admissionPolicy.trustedWriters | default list)) | quote }}
    # Labels, finalizers and owners stay editable by anyone who may edit the object.
    - name: spec-is-new-or-changed
      expression: >-
        oldObject == null || dyn(object).?spec != dyn(oldObject).?spec ||
        dyn(object).metadata.?annotations[?'plangate/spec'] != dyn(oldObject).metadata.?annotations[?'plangate/spec']
  variables:
    - name: spec
      expression: dyn(object).?spec.orValue({})
    # Formatting reaches every key and value, at any depth. In the annotation's YAML a backslash could spell a brace.
    - name: templated
      expression: >-
        '%s'.format([variables.spec]).contains('{{ "{{" }}') ||
        dyn(object).metadata.?annotations[?'plangate/spec'].orValue('').matches(r'\{\{|\\')
    - name: stated
      expression: variables.spec.?subscription[?'namespace'].orValue('')
    # Empty asks the authorizer about all namespaces.
    - name: target
      expression: "!variables.templated && type(variables.stated) == string ? string(variables.stated) : ''"
    - name: where
      expression: >-
        variables.target != '' ? 'in the namespace ' + variables.target :
        variables.templated ? 'in all namespaces, because its templates can read and aim anywhere' :
        'in all namespaces, because it does not state spec.subscription.namespace'
    - name: removes
      expression: variables.spec.?complianceType.orValue('') == 'mustnothave'
    - name: removal
      expression: variables.spec.?removalBehavior.orValue({})
    - name: recovers
      expression: >-
        has(variables.spec.recover) ||
        dyn(object).metadata.?annotations[?'plangate/spec'].orValue('').matches(r'recover|\\')
  # One authorizer check in each expression: three would exceed CEL's cost limit.
  validations:
    {{- range list
      (list "create" "subscriptions" "")
      (list "patch" "subscriptions" "")
      (list "create" "operatorgroups" "")
      (list "patch" "operatorgroups" "!has(variables.spec.operatorGroup)")
      (list "patch" "installplans" "")
      (list "delete" "subscriptions" "!variables.removes || variables.removal.?subscriptions.orValue('') == 'Keep'")
      (list "delete" "clusterserviceversions" "!variables.recovers && (!variables.removes || variables.removal.?clusterServiceVersions.orValue('') == 'Keep')")
      (list "delete" "installplans" "!variables.recovers")
      (list "patch" "subscriptions/status" "!variables.recovers")
      (list "patch" "clusterserviceversions/status" "!variables.recovers")
      (list "delete" "operatorgroups" "!variables.removes || variables.removal.?operatorGroups.orValue('') == 'Keep'")
    }}
    {{- $verb := index . 0 }}
    {{- $path := splitList "/" (index . 1) }}
    {{- $resource := first $path }}
    - expression: >-
        {{- with index . 2 }}
        {{ . }} ||
        {{- end }}
        authorizer.group('operators.coreos.com').resource('{{ $resource }}'){{ range rest $path }}.subresource('{{ . }}'){{ end }}.namespace(variables.target).check('{{ $verb }}').allowed()
      messageExpression: >-
        'to write this OperatorPolicy you need the right to {{ $verb }} {{ $resource }}.operators.coreos.com{{ range rest $path }}/{{ . }}{{ end }} ' + variables.where
      reason: Forbidden
    {{- end }}
    - expression: >-
        !variables.removes || variables.removal.?customResourceDefinitions.orValue('Keep') == 'Keep' ||
        authorizer.group('apiextensions.k8s.io').resource('customresourcedefinitions').check('delete').allowed()
      message: to write this OperatorPolicy you need the right to delete customresourcedefinitions.apiextensions.k8s.io
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "plangate.metadata" (dict "root" . "clusterScoped" true) }}
spec:
  policyName: plangate
  validationActions: [Deny]
{{- end }}
