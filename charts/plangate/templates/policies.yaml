{{- $apiVersion := "policy.open-cluster-management.io/v1beta1" }}
{{- $live := include "plangate.live" . }}
{{- $served := .Capabilities.APIVersions.Has (print $apiVersion "/OperatorPolicy") }}
{{- $owner := dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace }}
{{- $annotations := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false" }}

{{- /*
Helm resolves every kind before it creates anything, so beside a new CRD the policies have to be hooks.
They carry the release's ownership marks, and the next upgrade adopts them as ordinary objects.
*/}}
{{- if and $live (not $served) }}
  {{- $hook := dict "helm.sh/hook" "post-install,post-upgrade" "plangate/adopted-in" (add1 .Release.Revision | toString) }}
  {{- $annotations = merge $hook $owner $annotations }}
{{- end }}

{{- $listed := dict }}
{{- range .Values.policies }}
  {{- $namespace := .namespace | default $.Release.Namespace }}
  {{- $key := print $namespace "/" .name }}
  {{- if hasKey $listed $key }}
    {{- fail (printf "policies lists %s twice." $key) }}
  {{- end }}
  {{- if and $.Values.policyNamespaces (not (has $namespace $.Values.policyNamespaces)) }}
    {{- fail (printf "the policy %s would do nothing, because policyNamespaces does not list %s." $key $namespace) }}
  {{- end }}
  {{- $_ := set $listed $key true }}
  {{- $digest := toJson . | sha256sum | trunc 16 }}
  {{- /* Helm 3 reports success without changing a custom resource that it adopts, so a moved pin would be lost. */}}
  {{- if and $served (semverCompare "<4.0.0-0" $.Capabilities.HelmVersion.Version) }}
    {{- $marks := lookup $apiVersion "OperatorPolicy" $namespace .name | dig "metadata" "annotations" dict }}
    {{- $adopting := or $.Release.IsInstall (eq (get $marks "plangate/adopted-in") (toString $.Release.Revision)) }}
    {{- if and $adopting (ne (get $marks "plangate/values-digest" | default $digest) $digest) }}
      {{- fail (printf "Helm 3 cannot adopt and change the policy %s in one step. Run this once with that policy's previous values, and then upgrade; or use Helm 4." $key) }}
    {{- end }}
  {{- end }}
---
apiVersion: {{ $apiVersion }}
kind: OperatorPolicy
{{ include "plangate.metadata" (dict "root" $ "name" .name "namespace" $namespace "labels" .labels "annotations" (merge (dict "plangate/values-digest" $digest) $annotations (.annotations | default dict))) }}
spec: {{- toYaml .spec | nindent 2 }}
{{- end }}

{{- /*
`keep` protects a policy from upgrades as well as from uninstalling, and one that was dropped from the values would go
on approving. So a hook of the same name replaces it: Helm deletes the policy, creates this inert one, and deletes that.
Argo CD prunes by itself.
*/}}
{{- if and $live $served .Release.IsUpgrade }}
{{- $hook := dict "helm.sh/hook" "post-upgrade" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- range (lookup $apiVersion "OperatorPolicy" "" "").items }}
{{- $marks := pick (.metadata.annotations | default dict) "meta.helm.sh/release-name" "meta.helm.sh/release-namespace" }}
{{- $fromValues := eq (dig "labels" "app.kubernetes.io/name" "" .metadata) "plangate" | and (deepEqual $marks $owner) }}
{{- if and $fromValues (not (hasKey $listed (print .metadata.namespace "/" .metadata.name))) }}
---
apiVersion: {{ $apiVersion }}
kind: OperatorPolicy
{{ include "plangate.metadata" (dict "root" $ "name" .metadata.name "namespace" .metadata.namespace "annotations" $hook) }}
spec:
  remediationAction: inform
  complianceType: musthave
  upgradeApproval: None
  subscription: {name: removed-from-values}
{{- end }}
{{- end }}
{{- end }}
