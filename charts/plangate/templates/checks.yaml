{{- /* Refuses values that are unsafe together. Renders nothing. */}}
{{- if not .Values.policyNamespaces }}
  {{- if not .Values.admissionPolicy.enabled }}
    {{- fail "admissionPolicy.enabled=false needs policyNamespaces: without the check, anyone who can write an OperatorPolicy in any namespace could install operators everywhere. List the namespaces that only administrators write to." }}
  {{- end }}
  {{- if not .Values.crds.install }}
    {{- fail "crds.install=false needs policyNamespaces: the cluster may already hold OperatorPolicies that the admission policy never checked. List the namespaces whose policies you trust." }}
  {{- end }}
{{- end }}
{{- if and .Values.admissionPolicy.enabled (semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version) }}
  {{- fail (printf "the admission policy needs Kubernetes 1.30, and this is %s. Set admissionPolicy.enabled=false and list policyNamespaces." .Capabilities.KubeVersion.Version) }}
{{- end }}
{{- if and .Values.releasePayload.retired (not .Values.releasePayload.profiles) }}
  {{- fail "releasePayload.retired needs releasePayload.profiles: the cluster-version operator silently ignores a tombstone that names no profile." }}
{{- end }}
